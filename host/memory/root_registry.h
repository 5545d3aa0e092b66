#ifndef TIDEMARK_HOST_MEMORY_ROOT_REGISTRY_H_
#define TIDEMARK_HOST_MEMORY_ROOT_REGISTRY_H_

#include <cstddef>
#include <cstdint>

#include "allocator/page_heap.h"
#include "base/lock.h"
#include "base/relaxed.h"
#include "base/striped_word_map.h"
#include "base/vector.h"
#include "host/memory/kernel_pointers.h"
#include "host/proc/memory_map.h"

namespace tidemark {

// Records what the host has declared about roots: ranges to add or exclude, pinned blocks, and
// pointers given to the kernel. Pins are kept in `root_memory`, which is scanned for roots.
// Functions that can fail return 0 or an errno.
class RootRegistry {
 public:
  struct Entry {
    Range range;
    bool excluded = false;
    uintptr_t owner = 0;        // If it is not zero, a block whose free ends the exclusion.
    bool is_weak_slot = false;  // Only its pointers to managed blocks do not count.
  };

  RootRegistry(MetadataArena& metadata, MetadataArena& root_memory)
      : entries_(metadata),
        loose_roots_(metadata),
        pins_(root_memory),
        in_kernel_(metadata, root_memory) {}

  int Add(Entry entry);
  int Remove(uintptr_t start);
  void RemoveWeakSlotsWithin(Range range);

  // As Add and Remove, for roots that may overlap anything. Exclusions win over them.
  int AddLooseRoot(Range range);
  void RemoveLooseRoot(Range range);
  void RemoveLooseRootsWithin(Range range);
  bool HasLooseRootAt(uintptr_t address);
  bool HasLooseRoot(Range range);
  // Of ranges, in either list.
  bool is_empty() {
    Locked locked(lock_);
    return entries_.empty() && loose_roots_.empty();
  }

  int Pin(uintptr_t block, size_t times = 1);
  int Unpin(uintptr_t block);

  size_t PinsOf(uintptr_t block) { return pins_.Get(block); }

  KernelPointers& in_kernel() { return in_kernel_; }

  // The heap, other than malloc's, whose memory is not a root because its owner traces it. Null
  // until one is set.
  void SetTracedHeap(PageHeap& pages) { traced_heap_ = &pages; }
  PageHeap* traced_heap() const { return traced_heap_; }

  void OnFreed(Range block);
  void OnUnmapped(Range memory) {
    if (any_entries_.get()) ForgetExclusions(memory);
  }

  // Copies the entries in order of address. Given a `certain_map`, one read during a stop, it first
  // drops the exclusions whose memory was unmapped without our noticing.
  void CopyEntries(const MemoryMap* certain_map, Vector<Entry>& copy);
  void ForEachLock(LockVisitor visit) {
    visit(lock_);
    pins_.ForEachLock(visit);
    in_kernel_.ForEachLock(visit);
  }

 private:
  void ForgetExclusions(Range memory);
  void ForgetExclusionsOwnedBy(Range block);
  void FillGapsWithLooseRoots(Vector<Entry>& copy) const TIDEMARK_REQUIRES(lock_);
  Entry* FirstEndingAfter(uintptr_t address) const TIDEMARK_REQUIRES(lock_);

  Lock lock_;
  Relaxed<bool> any_entries_;
  Relaxed<bool> any_owned_;
  Vector<Entry> entries_ TIDEMARK_GUARDED_BY(lock_);
  Vector<Range> loose_roots_ TIDEMARK_GUARDED_BY(lock_);  // In order of start.
  StripedWordMap pins_;
  KernelPointers in_kernel_;
  // Sequentially consistent: a reader must not see the heap half constructed.
  std::atomic<PageHeap*> traced_heap_ = nullptr;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_MEMORY_ROOT_REGISTRY_H_
