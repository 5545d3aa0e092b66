#ifndef TIDEMARK_PROFILER_STACKS_TRACE_H_
#define TIDEMARK_PROFILER_STACKS_TRACE_H_

#include <span>

#include "base/relaxed.h"
#include "host/memory/word_filter.h"
#include "profiler/stacks/sites.h"

namespace tidemark {

// All that is needed to unwind further from one frame.
struct StackPosition {
  // Set in `address` for the innermost frame, whose piece also says which allocator it called.
  static constexpr uintptr_t kInnermost = BitAt(63);

  uintptr_t address;  // The return address into the frame.
  const uintptr_t* stack_pointer;
  const uintptr_t* frame_pointer_slot;  // Where the frame's callee saved its frame pointer.
};

// The frame of the function that the host called.
struct Caller {
  // Forces a frame pointer, so use it only off the fast paths.
  [[gnu::always_inline]] static Caller OfThisFunction() {
    return {static_cast<const uintptr_t*>(__builtin_frame_address(0)),
            AddressOf(__builtin_dwarf_cfa())};
  }
  uintptr_t return_address() const { return record[1]; }
  StackPosition position() const {
    return {return_address() | StackPosition::kInnermost, At<uintptr_t>(stack_pointer), record};
  }

  const uintptr_t* record;  // The caller's frame pointer, then the return address.
  uintptr_t stack_pointer;
};

// A claim about one word of the stack, counted from a position's stack pointer: that it holds a
// certain return address or, if `relative`, that it points a certain distance up the stack.
class Check {
 public:
  // In place of a word's number: the position's `frame_pointer_slot`.
  static constexpr size_t kFramePointerSlot = (size_t{1} << 15) - 1;

  Check() = default;
  Check(size_t word, bool relative, uintptr_t expected)
      : bits_(word << 49 | uint64_t{relative} << 48 | (expected & kAddressMask)) {}

  uint64_t bits() const { return bits_; }
  size_t word() const { return bits_ >> 49; }
  bool relative() const { return (bits_ >> 48 & 1) != 0; }

  template <bool kMayBeRelative = true>
  [[gnu::always_inline]] uintptr_t Actual(StackPosition at) const {
    if (!kMayBeRelative || !relative()) return at.stack_pointer[word()];
    return (word() == kFramePointerSlot ? *at.frame_pointer_slot : at.stack_pointer[word()]) -
           AddressOf(at.stack_pointer);
  }
  template <bool kMayBeRelative>
  [[gnu::always_inline]] bool Holds(StackPosition at) const {
    return (Actual<kMayBeRelative>(at) ^ bits_) << 16 == 0;
  }

 private:
  uint64_t bits_ = 0;
};

// Recognises one piece of a stack without unwinding: it lists the words that the unwinder read for
// it. Where each word lies follows from the values of those before it, so they are safe to read in
// order, and if all match the piece is the same. The checks follow the trace in memory.
struct Trace {
  static constexpr size_t kMaxChecks = 4 * Piece::kFrames;
  // As `depth`, it exceeds any limit on frames, and so ends the stack.
  static constexpr uint16_t kLast = UINT16_MAX;

  std::span<const Check> checks() const {
    return {reinterpret_cast<const Check*>(this + 1), count};
  }

  // Zero if the first frame differs; else one more than the number of checks that hold before one
  // fails. All hold if that exceeds `count`.
  [[gnu::always_inline]] size_t Match(StackPosition at) const {
    if (first_address.get() != at.address) return 0;
    return 1 + (any_relative ? CountHolding<true>(at) : CountHolding<false>(at));
  }

  template <bool kMayBeRelative>
  [[gnu::always_inline]] size_t CountHolding(StackPosition at) const {
    const std::span<const Check> all = checks();
    const size_t size = all.size();
    // The common case, without a loop.
    if (!kMayBeRelative && size == Piece::kFrames - 1) [[likely]] {
#pragma GCC unroll 8
      for (size_t i = 0; i < Piece::kFrames - 1; ++i) {
        if (!all[i].Holds<false>(at)) return i;
      }
      return size;
    }
    for (size_t i = 0; i < size; ++i) {
      if (!all[i].Holds<kMayBeRelative>(at)) return i;
    }
    return size;
  }

  // Where the next piece starts, if this one matches and is not the last.
  [[gnu::always_inline]] StackPosition Next(StackPosition at) const {
    return {at.stack_pointer[address_word], at.stack_pointer + stack_pointer_word,
            frame_pointer_word == Check::kFramePointerSlot ? at.frame_pointer_slot
                                                           : at.stack_pointer + frame_pointer_word};
  }

  // Changed to kUnloaded when any of its code is unloaded, before other code can run there.
  static constexpr uintptr_t kUnloaded = ~uintptr_t{0};
  Relaxed<uintptr_t> first_address;
  PieceId piece;
  uint16_t depth;
  uint16_t address_word, stack_pointer_word, frame_pointer_word;
  uint8_t count;
  bool any_relative;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_TRACE_H_
