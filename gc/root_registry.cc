#include "gc/root_registry.h"

#include <algorithm>
#include <cerrno>

namespace tidemark {

int RootRegistry::Add(Entry entry) {
  Locked locked(lock_);
  const size_t index = FirstEndingAfter(entry.range.start) - entries_.begin();
  if (index < entries_.size() && entries_[index].range.Overlaps(entry.range)) return EINVAL;
  if (!entries_.PushBack(entry)) return ENOMEM;
  std::rotate(&entries_[index], &entries_.back(), entries_.end());
  UpdateAny();
  return 0;
}

int RootRegistry::Remove(uintptr_t start) {
  Locked locked(lock_);
  Entry* entry = FirstEndingAfter(start);
  if (entry == entries_.end() || entry->range.start != start) return EINVAL;
  entries_.Erase(entry);
  UpdateAny();
  return 0;
}

int RootRegistry::Pin(uintptr_t block, size_t times) {
  if (times == 0) return 0;
  Locked locked(lock_);
  size_t* count = pins_.FindOrAdd(block);
  if (count == nullptr) return ENOMEM;
  *count += times;
  UpdateAny();
  return 0;
}

int RootRegistry::Unpin(uintptr_t block) {
  Locked locked(lock_);
  size_t* count = pins_.Find(block);
  if (count == nullptr) return EINVAL;
  if (--*count == 0) pins_.Erase(block);
  UpdateAny();
  return 0;
}

void RootRegistry::SetEpollData(int epoll, int descriptor, uintptr_t data) {
  const uint64_t key = ~(static_cast<uint64_t>(epoll) << 32 | static_cast<uint32_t>(descriptor));
  const bool may_be_address = data > UINT32_MAX;
  if (!may_be_address && !any_epoll_data_.get()) return;
  Locked locked(lock_);
  if (!may_be_address) return epoll_data_.Erase(key);
  any_epoll_data_.set(true);
  if (uintptr_t* slot = epoll_data_.FindOrAdd(key)) *slot = data;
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

size_t RootRegistry::Forget(Range memory, uintptr_t block) {
  Locked locked(lock_);
  const size_t* pinned = block != 0 ? pins_.Find(block) : nullptr;
  const size_t pins = pinned != nullptr ? *pinned : 0;
  if (pins != 0) pins_.Erase(block);
  for (Entry* entry = FirstEndingAfter(memory.start);
       entry != entries_.end() && entry->range.Overlaps(memory);) {
    if (entry->excluded) {
      entries_.Erase(entry);
    } else {
      ++entry;
    }
  }
  UpdateAny();
  return pins;
}

RootRegistry::Entry* RootRegistry::FirstEndingAfter(uintptr_t address) const {
  return std::partition_point(entries_.begin(), entries_.end(),
                              [&](const Entry& entry) { return entry.range.end <= address; });
}

}  // namespace tidemark
