#include "profiler/stacks/known_frames.h"

#include "base/os.h"
#include "host/memory/word_filter.h"
#include "host/proc/loader.h"

namespace tidemark {

namespace {

// Code from a just-in-time compiler could otherwise fill memory with addresses.
constexpr size_t kMaxSlots = size_t{1} << 21;

using Slot = KnownFrames::Table::Slot;

}  // namespace

KnownFrame KnownFrames::FindOrLearn(uintptr_t address) {
  if (const Slot* known = table().Find(address)) return known->frame.get();
  const KnownFrame frame = Learn(address);
  if (learner_ != nullptr && (3 * used_slots_ < table().mask || Grow()) &&
      table().Insert(address, frame))
    ++used_slots_;
  return frame;
}

KnownFrame KnownFrames::Learn(uintptr_t address) {
  const bool certain = (address & kCertain) != 0;
  address &= kAddressMask;
  if (address == fiber_return_address_) return KnownFrame(KnownFrame::kFiberStart);
  if (address < os::PageBytes()) return KnownFrame();
  dl_find_object object;
  const bool has_tables =
      learner_ != nullptr && FindObject(address - 1, object) && os::IsReadable(address);
  const FrameRule rule = has_tables ? learner_->Learn(address - 1) : FrameRule{};
  if (!certain && !rule.has_caller() &&
      !(os::IsReadable(Range{address - arch::kLongestCallBytes, address}) &&
        arch::FollowsCall(address)))
    return KnownFrame();

  KnownFrame frame = Compress(rule);
  if (!hidden_.Contains(address)) frame.SetId(sites_.AddFrame(modules_.Resolve(address)));
  return frame;
}

KnownFrame KnownFrames::Compress(const FrameRule& rule) {
  using Place = FrameRule::Place;
  if (!rule.has_caller())
    return KnownFrame(rule.is_outermost ? KnownFrame::kOutermost : KnownFrame::kNoRule);
  const Place::Base base = rule.stack_pointer.base;
  const auto words = [](Place place) { return static_cast<uint64_t>(place.offset) / kWordBytes; };
  const auto fits = [&](Place place, bool stored) {
    return place.base == base && place.stored == stored && place.offset % kWordBytes == 0 &&
           words(place) < KnownFrame::kNotSaved;
  };
  const Place saved = rule.frame_pointer;
  const bool keeps_frame_pointer =
      saved.base == Place::kFramePointer && !saved.stored && saved.offset == 0;
  if (base != Place::kCallerStackPointer && fits(rule.stack_pointer, false) &&
      fits(rule.return_address, true) && rule.return_address.offset < rule.stack_pointer.offset &&
      (keeps_frame_pointer || (fits(saved, true) && saved.offset <= rule.return_address.offset))) {
    return KnownFrame(base == Place::kStackPointer ? KnownFrame::kFromStackPointer
                                                   : KnownFrame::kFromFramePointer,
                      words(rule.stack_pointer), words(rule.return_address),
                      keeps_frame_pointer ? KnownFrame::kNotSaved : words(saved));
  }
  uint32_t index = 0;
  while (index < other_rules_.size() && other_rules_[index] != rule) ++index;
  if (index == other_rules_.size() && !other_rules_.Add([&](FrameRule& added) { added = rule; }))
    return KnownFrame(KnownFrame::kNoRule);
  return KnownFrame(KnownFrame::kOtherRule, index);
}

// True if it has used an empty slot. No thread is looking up a forgotten address, since its code is
// gone, so that slot may be used again.
bool KnownFrames::Table::Insert(uintptr_t address, KnownFrame frame) const {
  const Table& table = *this;
  size_t at = Home(address);
  while (table[at].address != kEmpty && table[at].address != kForgotten) ++at;
  table[at].frame.set(frame);
  return table[at].address.exchange(address) == kEmpty;
}

bool KnownFrames::Grow() {
  const Table& old = *table_;
  const size_t count = std::max<size_t>(1024, 2 * (old.mask + 1));
  Slot* slots = count <= kMaxSlots ? metadata_.NewArray<Slot>(count) : nullptr;
  const Table* grown = slots != nullptr ? metadata_.New<Table>(Table{slots, count - 1}) : nullptr;
  if (grown == nullptr) return false;
  used_slots_ = 0;
  for (const Slot& slot : std::span(old.slots, old.mask + 1)) {
    if (slot.address != Table::kEmpty && slot.address != Table::kForgotten &&
        grown->Insert(slot.address, slot.frame.get()))
      ++used_slots_;
  }
  table_ = grown;
  return true;
}

void KnownFrames::Forget(Range code) {
  const Table& table = *table_;
  for (Slot& slot : std::span(table.slots, table.mask + 1)) {
    if (code.Contains(slot.address & ~kCertain)) slot.address = Table::kForgotten;
  }
}

}  // namespace tidemark
