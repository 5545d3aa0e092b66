#include "gc/root_registry.h"

#include <algorithm>
#include <cerrno>

namespace tidemark {

namespace {

uint64_t EpollKey(int epoll, int descriptor) {
  return ~(static_cast<uint64_t>(epoll) << 32 | static_cast<uint32_t>(descriptor));
}

uintptr_t IfAddress(uintptr_t data) { return data > UINT32_MAX ? data : 0; }

}  // namespace

int RootRegistry::Add(Entry entry) {
  Locked locked(lock_);
  const size_t index = FirstEndingAfter(entry.range.start) - entries_.begin();
  if (index < entries_.size() && entries_[index].range.Overlaps(entry.range)) return EINVAL;
  if (!entries_.PushBack(entry)) return ENOMEM;
  std::rotate(&entries_[index], &entries_.back(), entries_.end());
  any_entries_.set(!entries_.empty());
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

uintptr_t RootRegistry::SetEpollData(int epoll, int descriptor, uintptr_t data) {
  return epoll_data_.Exchange(EpollKey(epoll, descriptor), IfAddress(data));
}

void RootRegistry::UndoEpollData(int epoll, int descriptor, uintptr_t data, uintptr_t replaced) {
  epoll_data_.Update(EpollKey(epoll, descriptor),
                     [&](uintptr_t now) { return now == IfAddress(data) ? replaced : now; });
}

void RootRegistry::OnFreed(Range block) {
  OnUnmapped(block);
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

RootRegistry::Entry* RootRegistry::FirstEndingAfter(uintptr_t address) const {
  return std::partition_point(entries_.begin(), entries_.end(),
                              [&](const Entry& entry) { return entry.range.end <= address; });
}

}  // namespace tidemark
