#include "profiler/stacks/unwinder.h"

#include "base/os.h"
#include "host/threads/host_thread.h"

namespace tidemark {

using Place = FrameRule::Place;

Unwinder::Unwinder(const KnownFrames& known, absl::FunctionRef<KnownFrame(uintptr_t)> learn,
                   Caller caller, Trace& trace)
    : known_(known), learn_(learn), caller_(caller), trace_(trace) {
  // Far below its top, the range of a main thread's stack may hold other mappings.
  constexpr size_t kMaxTrustedDepth = 64 * kMiB;
  const uintptr_t here = AddressOf(caller.record);
  const Range own = this_host_thread.stack;
  if (own.Contains(here) && own.end - here < kMaxTrustedDepth) own_stack_ = {here, own.end};
  readable_ = {here, std::max(own_stack_.end, AlignUp(here + 1, os::PageBytes()))};
  trace.return_address = caller.return_address();
  trace.any_relative = false;
}

// A fiber's first frames may be stale, and point into the stack of the fiber that made it. That
// stack can be unmapped before the trace is next compared.
bool Unwinder::MayLeaveStack(uintptr_t from, uintptr_t to) const {
  constexpr size_t kLongStep = 4 * kKiB;
  return to - from > kLongStep && !own_stack_.Contains(to);
}

bool Unwinder::Probe(uintptr_t slot) {
  if (slot == 0 || slot % kWordBytes != 0 || !os::IsReadable(slot)) return false;
  const Range page = Range::Sized(slot, 1).Outward(os::PageBytes());
  readable_ = {page.start == readable_.end ? readable_.start : page.start, page.end};
  return true;
}

[[gnu::always_inline]] inline void Unwinder::AddCheck(uintptr_t slot, bool relative) {
  const uintptr_t base = AddressOf(caller_.stack_pointer);
  const bool is_callers = relative && slot == AddressOf(caller_.record);
  const size_t word = is_callers ? Check::kFramePointer : (slot - base) / kWordBytes;
  if ((!is_callers && word >= Check::kFramePointer) || check_count_ == TraceCache::kMaxChecks)
      [[unlikely]] {
    repeatable_ = false;
    return;
  }
  trace_.checks()[check_count_++] = {word, relative,
                                     *At<const uintptr_t>(slot) - (relative ? base : 0)};
  if (relative) trace_.any_relative = true;
}

// Zero if it is unknown. Return addresses alone do not determine it, as in a function that uses
// alloca, so using it adds a check.
[[gnu::always_inline]] inline uintptr_t Unwinder::FramePointer(Registers registers) {
  const uintptr_t slot = registers.frame_pointer_slot;
  if (!CanRead(slot)) return 0;
  if (std::exchange(checked_frame_pointer_slot_, slot) != slot) AddCheck(slot, /*relative=*/true);
  return *At<const uintptr_t>(slot);
}

[[gnu::always_inline]] inline uintptr_t Unwinder::Step(KnownFrame frame, Registers& registers) {
  uintptr_t base = registers.stack_pointer;
  if (frame.kind() == KnownFrame::kFromFramePointer &&
      (base = FramePointer(registers)) < registers.stack_pointer)
    return 0;
  if (frame.frame_pointer_word() != KnownFrame::kNotSaved)
    registers.frame_pointer_slot = base + frame.frame_pointer_word() * kWordBytes;
  registers.stack_pointer = base + frame.size_words() * kWordBytes;
  return base + frame.return_word() * kWordBytes;
}

// Does what Unwind's loop does, for as long as nothing unusual comes up. Most of the time goes
// here.
[[gnu::noinline]] void Unwinder::TakePlainFrames(Position& position, const uint32_t* last_frame) {
  const KnownFrames::Table table = known_.table();
  const uintptr_t base = AddressOf(caller_.stack_pointer);
  if (position.slot < base || !readable_.Contains(position.slot) ||
      position.slot > position.registers.stack_pointer ||
      check_count_ > TraceCache::kMaxChecks - TraceCache::kMaxFrames)
    return;
  const uintptr_t limit = std::min(readable_.end, base + Check::kFramePointer * kWordBytes);
  auto [registers, address, slot, next_frame] = position;
  Check* check = trace_.checks() + check_count_;
  while (next_frame != last_frame) {
    const auto* known = table.Find(address);
    if (known == nullptr) break;
    const KnownFrame frame = known->frame.get();
    const uintptr_t next_slot = registers.stack_pointer + frame.return_word() * kWordBytes;
    if (frame.kind() != KnownFrame::kFromStackPointer || frame.id() == KnownFrame::kHidden ||
        next_slot >= limit)
      break;
    *check++ = {(slot - base) / kWordBytes, false, address};
    *next_frame++ = frame.id();
    const uintptr_t saved = registers.stack_pointer + frame.frame_pointer_word() * kWordBytes;
    registers = {
        registers.stack_pointer + frame.size_words() * kWordBytes,
        frame.frame_pointer_word() != KnownFrame::kNotSaved ? saved : registers.frame_pointer_slot};
    slot = next_slot;
    address = *At<const uintptr_t>(slot) & kAddressMask;
  }
  check_count_ = check - trace_.checks();
  position = {registers, address, slot, next_frame};
}

Unwinder::Result Unwinder::Unwind(std::span<uint32_t> frames) {
  Position at{{AddressOf(caller_.stack_pointer), AddressOf(caller_.record)},
              (caller_.return_address() & kAddressMask) | KnownFrames::kCertain,
              0,
              frames.data()};
  Piece::End end = Piece::kLost;
  // Hidden frames do not add to the depth, so the steps have a limit of their own.
  for (size_t steps = frames.size() + 16; steps != 0 && at.address != 0; --steps) {
    const auto* known = known_.table().Find(at.address);
    const KnownFrame frame = known != nullptr ? known->frame.get() : learn_(at.address);
    // Hand-written stack switches often lack unwind information, so the rules can lead past the top
    // of the stack. Such a word gets no check: on another stack it may be in a guard page.
    if (frame.kind() == KnownFrame::kNoReturnAddress) break;
    if (at.slot != 0) AddCheck(at.slot, /*relative=*/false);
    if (frame.id() != KnownFrame::kHidden) *at.next_frame++ = frame.id();
    if (frame.kind() > KnownFrame::kOtherRule) {
      if (frame.kind() != KnownFrame::kNoRule) end = Piece::kWhole;
      break;
    }
    if (at.next_frame > &frames.back()) {
      end = Piece::kContinues;
      break;
    }
    const FrameRule* rule =
        frame.kind() == KnownFrame::kOtherRule ? &known_.RuleOf(frame) : nullptr;
    const uintptr_t below = at.registers.stack_pointer;
    at.slot = rule != nullptr ? Step(*rule, at.registers) : Step(frame, at.registers);
    if (frame.kind() != KnownFrame::kFromStackPointer &&
        MayLeaveStack(below, at.registers.stack_pointer))
      repeatable_ = false;
    if (!CanRead(at.slot)) break;
    at.address = *At<const uintptr_t>(at.slot) & kAddressMask;
    // A signal's frame holds the address of the interrupted instruction. Add one, since every user
    // of the stack subtracts one from a return address.
    if (rule != nullptr && rule->is_signal_frame()) {
      at.address = (at.address + 1) | KnownFrames::kCertain;
    } else if (frame.kind() == KnownFrame::kFromStackPointer) {
      TakePlainFrames(at, &frames.back());
    }
  }
  trace_.count = static_cast<uint16_t>(check_count_);
  return {static_cast<size_t>(at.next_frame - frames.data()), end, repeatable_};
}

[[gnu::noinline]] uintptr_t Unwinder::Step(const FrameRule& rule, Registers& registers) {
  uintptr_t stack_pointer = Locate(rule.stack_pointer, registers, 0);
  if (rule.stack_pointer.stored) {
    if (!CanRead(stack_pointer)) return 0;
    AddCheck(stack_pointer, /*relative=*/true);
    stack_pointer = *At<const uintptr_t>(stack_pointer);
  }
  if (stack_pointer <= registers.stack_pointer && !rule.is_signal_frame()) return 0;
  const uintptr_t slot = Locate(rule.return_address, registers, stack_pointer);
  const Place saved = rule.frame_pointer;
  if (saved.stored) {
    registers.frame_pointer_slot = Locate(saved, registers, stack_pointer);
  } else if (saved.base != Place::kFramePointer || saved.offset != 0) {
    registers.frame_pointer_slot = 0;
  }
  registers.stack_pointer = stack_pointer;
  return slot;
}

// Evaluates `place`, or returns zero if it is unknown.
uintptr_t Unwinder::Locate(Place place, Registers registers, uintptr_t caller_stack_pointer) {
  const uintptr_t base = place.base == Place::kStackPointer         ? registers.stack_pointer
                         : place.base == Place::kCallerStackPointer ? caller_stack_pointer
                         : place.base == Place::kFramePointer       ? FramePointer(registers)
                                                                    : 0;
  return base != 0 ? base + place.offset : 0;
}

}  // namespace tidemark
