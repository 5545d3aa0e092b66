#include "gc/heap/weak_slots.h"

#include <cerrno>

namespace tidemark {

int WeakSlots::Register(Key key, uintptr_t target, bool exclude) {
  Locked locked(list_.lock());
  if (const std::optional<size_t> known = positions_.Find(key.word())) {
    list_.Change(*known).target = target;
    return EEXIST;
  }
  const std::optional<size_t> added = list_.Add({key.slot, target, key.is_long, false});
  if (!added) return ENOMEM;
  if (!positions_.Set(key.word(), *added)) {
    list_.Remove(*added);
    return ENOMEM;
  }
  if (exclude) list_.Change(*added).is_excluded = Exclude(key.slot);
  return 0;
}

int WeakSlots::Move(Key from, uintptr_t to, bool exclude) {
  const Key moved{to, from.is_long};
  Locked locked(list_.lock());
  const std::optional<size_t> known = positions_.Find(from.word());
  if (!known) return ENOENT;
  if (to == from.slot) return 0;
  if (positions_.Find(moved.word())) return EEXIST;
  if (!positions_.Set(moved.word(), *known)) return ENOMEM;
  positions_.Erase(from.word());
  Entry& entry = list_.Change(*known);
  if (entry.is_excluded) registry_.Remove(entry.slot);
  entry.is_excluded = exclude && Exclude(to);
  entry.slot = to;
  return 0;
}

int WeakSlots::Unregister(Key key) {
  Locked locked(list_.lock());
  const std::optional<size_t> known = positions_.Find(key.word());
  if (!known) return ENOENT;
  Remove(*known);
  return 0;
}

void WeakSlots::Remove(size_t position) {
  const Entry& entry = list_.Get(position);
  if (entry.is_excluded) registry_.Remove(entry.slot);
  positions_.Erase(Key{entry.slot, entry.is_long}.word());
  list_.Remove(position);
}

Doubt WeakSlots::SiftAndRemove(Cycle cycle, absl::FunctionRef<bool(const Entry&)> removes) {
  if (empty()) return {};
  const bool whole = list_.Sift(cycle, [&](size_t position) {
    list_.lock().AssertHeld();
    const Entry& entry = list_.Get(position);
    if (heap_.IsKept(cycle, entry.target) && heap_.IsKept(cycle, entry.slot)) return true;
    if (!removes(entry)) return false;
    Remove(position);
    return true;
  });
  return whole ? Doubt() : Doubt::kOutOfMemory;
}

Doubt WeakSlots::Sift(Cycle cycle) {
  return SiftAndRemove(cycle, [](const Entry&) { return false; });
}

Doubt WeakSlots::Clear(Cycle cycle, bool long_ones) {
  return SiftAndRemove(cycle, [&](const Entry& entry) {
    if (entry.is_long != long_ones || heap_.IsKept(cycle, entry.target)) return false;
    // The host may have freed the slot's block, whose memory may then be unmapped.
    if (!heap_.window().Contains(entry.slot) || heap_.BlockAt(entry.slot))
      *At<uintptr_t>(entry.slot) = 0;
    return true;
  });
}

Doubt WeakSlots::ForEachDeadTarget(Cycle cycle, bool only_long,
                                   absl::FunctionRef<void(uintptr_t)> visit) {
  return SiftAndRemove(cycle, [&](const Entry& entry) {
    if ((entry.is_long || !only_long) && !heap_.IsKept(cycle, entry.target)) visit(entry.target);
    return false;
  });
}

Doubt WeakSlots::ForgetThoseInDeadBlocks(Cycle cycle) {
  return SiftAndRemove(cycle, [&](const Entry& entry) {
    if (heap_.IsKept(cycle, entry.slot)) return false;
    const ManagedBlock block = heap_.BlockAt(entry.slot);
    if (!block) return true;
    Locked locked(block.span->shard->lock());
    return block.span->shard->IsCondemned(*block.span);
  });
}

}  // namespace tidemark
