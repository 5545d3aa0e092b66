#ifndef TIDEMARK_GC_ROOT_REGISTRY_H_
#define TIDEMARK_GC_ROOT_REGISTRY_H_

#include <cstddef>
#include <cstdint>

#include "allocator/lock.h"
#include "allocator/relaxed.h"
#include "allocator/vector.h"
#include "gc/memory_map.h"
#include "gc/striped_word_map.h"

namespace tidemark {

// What the host has said about roots: ranges to add or skip, pins, and what it lodged with epoll.
// Pins and epoll data are kept in `root_memory`, which is scanned like any memory of the host's.
// Functions that can fail return 0 or an errno.
class RootRegistry {
 public:
  struct Entry {
    Range range;
    bool excluded;
  };

  RootRegistry(MetadataArena& metadata, MetadataArena& root_memory)
      : entries_(metadata), pins_(root_memory), epoll_data_(root_memory) {}

  int Add(Entry entry);
  int Remove(uintptr_t start);

  int Pin(uintptr_t block, size_t times = 1);
  int Unpin(uintptr_t block);

  size_t PinsOf(uintptr_t block) { return pins_.Get(block); }

  // Keeps only data that may be an address. Returns what it replaced.
  uintptr_t SetEpollData(int epoll, int descriptor, uintptr_t data);
  // For a call that failed. What another thread has set since then stays.
  void UndoEpollData(int epoll, int descriptor, uintptr_t data, uintptr_t replaced);

  void OnFreed(Range block);
  void OnUnmapped(Range memory) {
    if (any_entries_.get()) ForgetExclusions(memory);
  }

  // In order of address, without exclusions whose memory has gone unnoticed.
  void CopyEntries(const MemoryMap* certain_map, Vector<Entry>& copy);
  void ForEachLock(LockVisitor visit) {
    visit(lock_);
    pins_.ForEachLock(visit);
    epoll_data_.ForEachLock(visit);
  }

 private:
  void ForgetExclusions(Range memory);
  Entry* FirstEndingAfter(uintptr_t address) const;

  Lock lock_;  // For the entries.
  Relaxed<bool> any_entries_;
  Vector<Entry> entries_;
  StripedWordMap pins_;
  StripedWordMap epoll_data_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_ROOT_REGISTRY_H_
