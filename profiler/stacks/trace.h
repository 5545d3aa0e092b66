#ifndef TIDEMARK_PROFILER_STACKS_TRACE_H_
#define TIDEMARK_PROFILER_STACKS_TRACE_H_

#include <algorithm>
#include <array>
#include <span>

#include "base/list.h"
#include "host/memory/word_filter.h"
#include "profiler/stacks/sites.h"

namespace tidemark {

// The frame of the function that the host called.
struct Caller {
  // Forces a frame pointer, so use it only off the fast paths.
  [[gnu::always_inline]] static Caller OfThisFunction() {
    return {static_cast<const uintptr_t*>(__builtin_frame_address(0)),
            static_cast<const uintptr_t*>(__builtin_dwarf_cfa())};
  }
  uintptr_t return_address() const { return record[1]; }

  const uintptr_t* record;  // The caller's frame pointer, then the return address.
  const uintptr_t* stack_pointer;
};

// A claim about one word of the stack, counted from the caller's stack pointer: that it holds a
// certain return address or, if `relative`, that it points a certain distance up the stack.
class Check {
 public:
  // In place of a word's number: the caller's frame pointer.
  static constexpr size_t kFramePointer = (size_t{1} << 15) - 1;

  Check() = default;
  Check(size_t word, bool relative, uintptr_t expected)
      : bits_((expected << 16) | uint64_t{relative} << 15 | word) {}

  template <bool kMayBeRelative = true>
  [[gnu::always_inline]] uintptr_t Actual(Caller caller) const {
    const size_t word = static_cast<uint16_t>(bits_);
    if (!kMayBeRelative || word <= kFramePointer) return caller.stack_pointer[word];
    return (word == UINT16_MAX ? *caller.record : caller.stack_pointer[word & kFramePointer]) -
           AddressOf(caller.stack_pointer);
  }
  template <bool kMayBeRelative>
  [[gnu::always_inline]] bool Holds(Caller caller) const {
    return (Actual<kMayBeRelative>(caller) << 16 ^ bits_) >> 16 == 0;
  }

 private:
  uint64_t bits_;
};

// Recognises a stack without unwinding: it lists the words that the unwinder read for it. Where
// each word lies follows from the values of those before it, so they are safe to read in order, and
// if all match the stack is the same. The checks follow the trace in memory.
struct Trace {
  Check* checks() { return reinterpret_cast<Check*>(this + 1); }
  const Check* checks() const { return reinterpret_cast<const Check*>(this + 1); }

  // How many checks hold before one fails.
  [[gnu::always_inline]] size_t CountHolding(Caller caller) const {
    return any_relative ? CountHolding<true>(caller) : CountHolding<false>(caller);
  }

  template <bool kMayBeRelative>
  [[gnu::always_inline]] size_t CountHolding(Caller caller) const {
    const Check* all = checks();
    const size_t size = count;
#pragma GCC unroll 4
    for (size_t i = 0; i < size; ++i) {
      if (!all[i].Holds<kMayBeRelative>(caller)) return i;
    }
    return size;
  }

  uintptr_t return_address;
  SiteId site;
  uint16_t count;
  bool any_relative;
};

// One thread's recent traces. When it is full, it starts afresh.
class TraceCache {
 public:
  static constexpr size_t kMaxFrames = 256;
  // Rules that use the frame pointer need two checks a frame.
  static constexpr size_t kMaxChecks = 2 * kMaxFrames + 32;

  // Where to look for a trace next.
  class Probe {
   public:
    explicit Probe(Caller caller)
        : key_(caller.return_address() + (AddressOf(caller.stack_pointer) << 20)) {}
    size_t slot() const { return key_ * 0x9e3779b97f4a7c15 >> (64 - kSlotBits); }
    // The trace in this slot has failed at a word, which holds `actual`.
    void Branch(size_t holding, uintptr_t actual) {
      key_ = std::rotl(key_, 23) + actual * 31 + holding;
    }

   private:
    uint64_t key_;
  };

  // An unused slot gives a trace that matches no caller.
  const Trace& operator[](Probe probe) const {
    return *reinterpret_cast<const Trace*>(&words_[positions_[probe.slot()]]);
  }

  // Room for a trace of kMaxChecks. It is not found unless Keep is called next.
  Trace& Draft() {
    if (kFirst + used_ + kHeadWords + kMaxChecks > words_.size()) Clear();
    return *reinterpret_cast<Trace*>(&words_[kFirst + used_]);
  }
  void Keep(Probe probe, const Trace& draft) {
    positions_[probe.slot()] = static_cast<uint16_t>(kFirst + used_);
    used_ += kHeadWords + draft.count;
  }
  void Clear() {
    positions_.fill(0);
    used_ = 0;
  }

  size_t epoch;  // The traces are void once that of Stacks differs.
  ListLinks<TraceCache> links;
  // For the unwinder. It is here since the host's stack may have no room for it.
  std::array<uint32_t, kMaxFrames> frames;

 private:
  static constexpr int kSlotBits = 12;
  static constexpr size_t kHeadWords = sizeof(Trace) / kWordBytes, kFirst = kHeadWords;

  size_t used_;
  std::array<uint16_t, size_t{1} << kSlotBits> positions_;
  std::array<uint64_t, 30 * kKiB> words_;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_TRACE_H_
