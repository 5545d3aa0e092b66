#ifndef TIDEMARK_GC_HEAP_MANAGED_HEAP_H_
#define TIDEMARK_GC_HEAP_MANAGED_HEAP_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "allocator/page_heap.h"
#include "base/lock.h"
#include "base/vector.h"
#include "gc/heap/live_map.h"
#include "gc/heap/managed_span.h"
#include "gc/heap/mutator.h"
#include "gc/heap/prefaulter.h"
#include "gc/heap/region.h"
#include "gc/heap/shape.h"

namespace tidemark {

// The garbage-collected heap: owns all regions and mutators. Its pages lie in one address range,
// the *window*, so one comparison tells whether a word may point to a managed block.
class ManagedHeap {
 public:
  explicit ManagedHeap(size_t window_bytes);

  // Null if memory is exhausted.
  Region* Register(const RegionSettings& settings);
  // Returns 0 or an errno.
  static int Unregister(Region& region);
  bool IsRegion(const void* handle) const;
  bool has_regions() const { return first_region_ != nullptr; }

  // Null if memory is exhausted.
  Mutator* AcquireMutator();
  void ReleaseMutator(Mutator& mutator);

  ManagedSpan* SpanAt(uintptr_t address) const {
    return ManagedSpan::Of(pages_.table.Find(address));
  }
  ManagedBlock BlockAt(uintptr_t address) const {
    ManagedSpan* span = SpanAt(address);
    if (span == nullptr || address - span->grid.start >= span->blocks_bytes) return {};
    const size_t index = span->grid.IndexOf(address);
    return span->IsAllocated(index) ? ManagedBlock{span, index} : ManagedBlock{};
  }

  // Whether `cycle` has so far found the block there live, or `address` is outside the heap.
  bool IsKept(Cycle cycle, uintptr_t address) const {
    const ManagedBlock block = BlockAt(address);
    return block ? block.span->IsLive(cycle, block.index) : !window().Contains(address);
  }
  // The caller must hold the lock of the block's shard.
  void Free(ManagedBlock block);

  // Bytes that all regions have reserved, and that their blocks own elsewhere: at present, and
  // cumulatively.
  size_t used_bytes() const { return used_.get(); }
  uint64_t allocated_bytes() const { return allocated_.get(); }
  size_t Reserve(Region& region, size_t unit, size_t wanted);
  void Unreserve(Region& region, size_t bytes);
  void AddOwnedElsewhere(size_t bytes) {
    for (Relaxed<size_t>* count : {&used_, &allocated_, &owned_elsewhere_}) count->add(bytes);
  }
  void SubtractOwnedElsewhere(size_t bytes) {
    used_.subtract(bytes);
    owned_elsewhere_.subtract(bytes);
  }
  size_t owned_elsewhere() const { return owned_elsewhere_.get(); }
  Shard& ShardOf(Region& region, size_t number);

  // The next four functions are for the service thread. From the first stop after BeginCycle until
  // EndCycle, only sweeping releases spans.
  Cycle BeginCycle(bool young);
  void EndCycle();
  // In a stop: fixes the set of blocks that the cycle may reclaim.
  void Condemn(Cycle cycle, bool for_snapshot = false);

  // No marker may be at work.
  size_t MarkedBytes(Cycle cycle) const;
  // See PageHeap::holds_spans. Spans that empty meanwhile wait for the next sweep.
  void HoldSpans(bool hold) {
    pages_.SetHoldsSpans(hold);
    if (hold) ForEachShard([](Shard& shard) { const Locked locked(shard.lock()); });
  }

  // Returns free memory to the kernel, down to `kept_bytes`.
  void Trim(size_t kept_bytes);

  // Also visits unregistered regions.
  template <typename Visit>
  void ForEachRegion(Visit visit) const {
    for (Region* region = first_region_; region != nullptr; region = region->next_) visit(*region);
  }
  template <typename Visit>
  void ForEachShard(Visit visit) const {
    ForEachRegion([&](const Region& region) { region.ForEachShard(visit); });
  }

  void ForEachLock(LockVisitor visit);
  // In a forked child. The arguments are those of its one thread, and may be null.
  void ResetAfterFork(const Mutator* survivor, const Region* entered);

  PageHeap& pages() { return pages_; }
  Prefaulter& prefaulter() { return prefaulter_; }
  MetadataArena& metadata() { return pages_.metadata; }

  Range window() const { return pages_.space.window(); }

 private:
  Region* NewRegionRecord() TIDEMARK_REQUIRES(lock_);
  void RecycleEmptyRegions();

  PageHeap pages_;

  const size_t shard_count_;
  uint32_t last_cycle_ = 0;
  // No free misses this being set: a stop, which waits for frees in progress, precedes marking.
  // Sequentially consistent: a free that finds it clear again must not race with the sweep.
  std::atomic<bool> in_cycle_ = false;
  // Sequentially consistent: readers take no lock, and must not see a half-built record.
  std::atomic<Region*> first_region_ = nullptr;

  Lock lock_;
  List<Region> spare_regions_ TIDEMARK_GUARDED_BY(lock_);
  size_t spare_region_count_ TIDEMARK_GUARDED_BY(lock_) = 0;
  uint64_t regions_registered_ TIDEMARK_GUARDED_BY(lock_) = 0;
  List<Mutator> mutators_ TIDEMARK_GUARDED_BY(lock_);
  List<Mutator> idle_mutators_ TIDEMARK_GUARDED_BY(lock_);
  size_t mutators_made_ TIDEMARK_GUARDED_BY(lock_) = 0;
  std::array<Lock, Region::kMaxShards> displacing_locks_;  // For the mutators of each shard.

  alignas(kCacheLineBytes) Relaxed<size_t> used_;
  Relaxed<uint64_t> allocated_;
  Relaxed<size_t> owned_elsewhere_;
  Prefaulter prefaulter_{pages_.space};
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_MANAGED_HEAP_H_
