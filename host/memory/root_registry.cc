#include "host/memory/root_registry.h"

#include <algorithm>
#include <cerrno>

namespace tidemark {

int RootRegistry::Add(Entry entry) {
  Locked locked(lock_);
  const size_t index = FirstEndingAfter(entry.range.start) - entries_.begin();
  if (index < entries_.size() && entries_[index].range.Overlaps(entry.range)) return EINVAL;
  if (!entries_.PushBack(entry)) return ENOMEM;
  std::rotate(&entries_[index], &entries_.back(), entries_.end());
  any_entries_.set(true);
  if (entry.owner != 0) any_owned_.set(true);
  return 0;
}

int RootRegistry::Remove(uintptr_t start) {
  Locked locked(lock_);
  Entry* entry = FirstEndingAfter(start);
  if (entry == entries_.end() || entry->range.start != start) return EINVAL;
  entries_.Erase(entry);
  any_entries_.set(!entries_.empty());
  return 0;
}

void RootRegistry::RemoveWeakSlotsWithin(Range range) {
  Locked locked(lock_);
  const auto is_within = [&](const Entry& each) {
    return each.is_weak_slot && range.Contains(each.range);
  };
  entries_.Resize(std::remove_if(entries_.begin(), entries_.end(), is_within) - entries_.begin());
  any_entries_.set(!entries_.empty());
}

int RootRegistry::AddLooseRoot(Range range) {
  Locked locked(lock_);
  const size_t index =
      std::ranges::upper_bound(loose_roots_, range.start, {}, &Range::start) - loose_roots_.begin();
  if (!loose_roots_.PushBack(range)) return ENOMEM;
  std::rotate(&loose_roots_[index], &loose_roots_.back(), loose_roots_.end());
  return 0;
}

void RootRegistry::RemoveLooseRoot(Range range) {
  Locked locked(lock_);
  Range* found = std::ranges::find_if(
      loose_roots_, [&](Range each) { return each.start == range.start && each.end == range.end; });
  if (found != loose_roots_.end()) loose_roots_.Erase(found);
}

void RootRegistry::RemoveLooseRootsWithin(Range range) {
  Locked locked(lock_);
  const auto is_within = [&](Range each) { return range.Contains(each); };
  loose_roots_.Resize(std::remove_if(loose_roots_.begin(), loose_roots_.end(), is_within) -
                      loose_roots_.begin());
}

bool RootRegistry::HasLooseRootAt(uintptr_t address) {
  Locked locked(lock_);
  return std::ranges::any_of(loose_roots_, [&](Range each) { return each.Contains(address); });
}

bool RootRegistry::HasLooseRoot(Range range) {
  Locked locked(lock_);
  const auto [first, end] = std::equal_range(loose_roots_.begin(), loose_roots_.end(), range,
                                             [](Range a, Range b) { return a.start < b.start; });
  return std::find(first, end, range) != end;
}

int RootRegistry::Pin(uintptr_t block, size_t times) {
  return pins_.Update(block, [&](size_t pins) { return pins + times; }) ? 0 : ENOMEM;
}

int RootRegistry::Unpin(uintptr_t block) {
  bool pinned = false;
  pins_.Update(block, [&](size_t pins) {
    pinned = pins != 0;
    return pinned ? pins - 1 : 0;
  });
  return pinned ? 0 : EINVAL;
}

void RootRegistry::OnFreed(Range block) {
  OnUnmapped(block);
  if (any_owned_.get()) ForgetExclusionsOwnedBy(block);
  pins_.Exchange(block.start, 0);
}

void RootRegistry::CopyEntries(const MemoryMap* certain_map, Vector<Entry>& copy) {
  Locked locked(lock_);
  if (certain_map != nullptr) {
    const auto gone = [&](const Entry& e) { return e.excluded && !certain_map->Covers(e.range); };
    entries_.Resize(std::remove_if(entries_.begin(), entries_.end(), gone) - entries_.begin());
  }
  copy.Clear();
  copy.Append(entries_.data(), entries_.size());
  if (!loose_roots_.empty()) FillGapsWithLooseRoots(copy);
}

void RootRegistry::FillGapsWithLooseRoots(Vector<Entry>& copy) const {
  uintptr_t done = 0;
  for (const Range root : loose_roots_) {
    for (done = std::max(done, root.start); done < root.end;) {
      const Entry* next = FirstEndingAfter(done);
      const Range taken = next != entries_.end() && next->range.start < root.end
                              ? next->range
                              : Range{root.end, root.end};
      if (done < taken.start) copy.PushBack({{done, taken.start}});
      done = taken.end;
    }
  }
  std::sort(copy.begin(), copy.end(),
            [](const Entry& a, const Entry& b) { return a.range.start < b.range.start; });
}

void RootRegistry::ForgetExclusions(Range memory) {
  Locked locked(lock_);
  for (Entry* entry = FirstEndingAfter(memory.start);
       entry != entries_.end() && entry->range.Overlaps(memory);) {
    if (entry->excluded) {
      entries_.Erase(entry);
    } else {
      ++entry;
    }
  }
  any_entries_.set(!entries_.empty());
}

void RootRegistry::ForgetExclusionsOwnedBy(Range block) {
  Locked locked(lock_);
  const auto owned = [&](const Entry& entry) { return block.Contains(entry.owner); };
  entries_.Resize(std::remove_if(entries_.begin(), entries_.end(), owned) - entries_.begin());
}

RootRegistry::Entry* RootRegistry::FirstEndingAfter(uintptr_t address) const {
  return std::partition_point(entries_.begin(), entries_.end(),
                              [&](const Entry& entry) { return entry.range.end <= address; });
}

}  // namespace tidemark
