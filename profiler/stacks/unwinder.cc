#include "profiler/stacks/unwinder.h"

#include "base/os.h"
#include "host/proc/loader.h"

namespace tidemark {

using Place = FrameRule::Place;

const Unwinder::Walk& Unwinder::Unwind(StackPosition start) {
  start_ = start;
  readable_page_ = AlignDown(AddressOf(start.frame_pointer_slot), os::PageBytes());
  walk_.depth = walk_.check_count = 0;
  walk_.end = Piece::kLost;
  walk_.repeatable = learner_ != nullptr;

  Registers registers{AddressOf(start.stack_pointer), *start.frame_pointer_slot,
                      AddressOf(start.frame_pointer_slot), false};
  uintptr_t address = start.address & kAddressMask;
  // The trace of the piece before has read this word, but has not looked at it.
  if ((start.address & StackPosition::kInnermost) == 0 && !IsReturnAddress(address)) {
    walk_.repeatable = false;
    return walk_;
  }
  bool was_interrupted = false;
  for (size_t steps = 0; steps < 2 * Piece::kFrames; ++steps, address &= kAddressMask) {
    if (address == fiber_return_address_) walk_.end = Piece::kWhole;
    if (address == 0 || walk_.end == Piece::kWhole) break;
    const FrameRule rule = learner_ != nullptr ? RuleAt(address - 1) : FrameRule{};
    // A signal's frame stays in one piece with the frame that it interrupted, whose address is no
    // return address.
    if (walk_.depth + (rule.is_signal_frame() ? 1 : 0) >= Piece::kFrames) {
      if (!was_interrupted && registers.frame_pointer_slot != 0) Continue(registers, address);
      break;
    }
    if (!hidden_.Contains(address)) walk_.addresses[walk_.depth++] = address;
    if (rule.is_outermost) walk_.end = Piece::kWhole;
    if (!rule.has_caller() || !Step(rule, registers, address)) break;
    was_interrupted = rule.is_signal_frame();
  }
  return walk_;
}

// The frame at `address` starts the next piece, so the check of that address is taken back.
void Unwinder::Continue(const Registers& registers, uintptr_t address) {
  walk_.end = Piece::kContinues;
  walk_.next = {address, At<uintptr_t>(registers.stack_pointer),
                At<uintptr_t>(registers.frame_pointer_slot)};
  const auto is_near = [&](const uintptr_t* slot) {
    return AddressOf(slot) - AddressOf(start_.stack_pointer) <
           Check::kFramePointerSlot * kWordBytes;
  };
  walk_.repeatable = walk_.repeatable && is_near(walk_.next.stack_pointer) &&
                     (is_near(walk_.next.frame_pointer_slot) ||
                      walk_.next.frame_pointer_slot == start_.frame_pointer_slot);
  if (walk_.repeatable) walk_.next_address_word = walk_.checks[--walk_.check_count].word();
}

void Unwinder::ForgetRulesIn(Range code) {
  Vector<uintptr_t> addresses(metadata_);
  rules_.ForEach([&](uintptr_t address, const FrameRule&) {
    if (code.Contains(address)) addresses.PushBack(address);
  });
  for (const uintptr_t address : addresses) rules_.Erase(address);
  if (addresses.lost_elements()) rules_.Clear();
}

bool Unwinder::Step(const FrameRule& rule, Registers& registers, uintptr_t& address) {
  uintptr_t stack_pointer = Locate(rule.stack_pointer, registers, 0);
  if (stack_pointer != 0 && rule.stack_pointer.stored) {
    const uintptr_t slot = stack_pointer;
    if (!Load(slot, stack_pointer)) return false;
    AddCheck(slot, /*relative=*/true);
  }
  if (stack_pointer <= registers.stack_pointer && !rule.is_signal_frame()) return false;
  const uintptr_t slot = Locate(rule.return_address, registers, stack_pointer);
  // Hand-written stack switches often lack unwind information, so the rules can lead past the top
  // of the stack. Record no check unless the word is a return address: when the trace is matched
  // against another stack, that position may be in a guard page.
  if (!Load(slot, address) || !(rule.is_signal_frame() || IsReturnAddress(address & kAddressMask)))
    return false;
  AddCheck(slot, /*relative=*/false);
  // A signal frame holds the address of the interrupted instruction. Add one, since every user of
  // the stack subtracts one from a return address.
  if (rule.is_signal_frame()) ++address;

  const Place saved = rule.frame_pointer;
  if (saved.stored) {
    registers.frame_pointer_slot = Locate(saved, registers, stack_pointer);
    registers.frame_pointer_checked = false;
    if (!Load(registers.frame_pointer_slot, registers.frame_pointer)) return false;
  } else if (saved.base != Place::kFramePointer || saved.offset != 0) {
    registers.frame_pointer_slot = 0;
  }
  registers.stack_pointer = stack_pointer;
  return true;
}

bool Unwinder::IsReturnAddress(uintptr_t address) {
  if (address < os::PageBytes()) return false;
  return address == fiber_return_address_ || RuleAt(address - 1).has_caller() ||
         (os::IsReadable(Range{address - arch::kLongestCallBytes, address}) &&
          arch::FollowsCall(address));
}

FrameRule Unwinder::RuleAt(uintptr_t address) {
  if (const FrameRule* known = address != 0 ? rules_.Find(address) : nullptr) return *known;
  // JIT-compiled code has no unwind tables, and caching its addresses would grow without bound.
  dl_find_object object;
  if (!FindObject(address, object) || !os::IsReadable(address + 1)) return {};
  const FrameRule rule = learner_->Learn(address);
  if (FrameRule* added = rules_.FindOrAdd(address)) *added = rule;
  return rule;
}

// Evaluates `place`, or returns zero if it is unknown. Return addresses alone do not determine the
// frame pointer, as in a function that uses alloca, so using it adds a check of its value.
uintptr_t Unwinder::Locate(Place place, Registers& registers, uintptr_t caller_stack_pointer) {
  if (place.base == Place::kStackPointer) return registers.stack_pointer + place.offset;
  if (place.base == Place::kCallerStackPointer) return caller_stack_pointer + place.offset;
  if (place.base == Place::kUnknown || registers.frame_pointer_slot == 0) return 0;
  if (!std::exchange(registers.frame_pointer_checked, true)) {
    AddCheck(registers.frame_pointer_slot, /*relative=*/true);
  }
  return registers.frame_pointer + place.offset;
}

// Checks that `slot` is readable first, since hand-written assembly can have wrong unwind rules.
bool Unwinder::Load(uintptr_t slot, uintptr_t& value) {
  const uintptr_t page = AlignDown(slot, os::PageBytes());
  if (slot == 0 || slot % kWordBytes != 0) return false;
  if (page != readable_page_ && !os::IsReadable(slot)) return false;
  readable_page_ = page;
  value = *At<const uintptr_t>(slot);
  return true;
}

void Unwinder::AddCheck(uintptr_t slot, bool relative) {
  const uintptr_t base = AddressOf(start_.stack_pointer);
  const bool is_first_frame_pointer = relative && slot == AddressOf(start_.frame_pointer_slot);
  const size_t word =
      is_first_frame_pointer ? Check::kFramePointerSlot : (slot - base) / kWordBytes;
  if ((!is_first_frame_pointer && word >= Check::kFramePointerSlot) ||
      walk_.check_count == walk_.checks.size()) {
    walk_.repeatable = false;
    return;
  }
  walk_.checks[walk_.check_count++] = {word, relative,
                                       *At<const uintptr_t>(slot) - (relative ? base : 0)};
}

}  // namespace tidemark
