#ifndef TIDEMARK_GC_SWEEPER_H_
#define TIDEMARK_GC_SWEEPER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/vector.h"
#include "gc/heap/managed_heap.h"
#include "gc/heap/stats.h"
#include "gc/reclaim_log.h"
#include "host/memory/write_tracker.h"
#include "host/proc/memory_map.h"
#include "host/threads/worker_pool.h"

namespace tidemark {

// Is told, on the service thread, just before blocks of kTracedShape are reclaimed. Other reclaimed
// blocks go into the ReclaimLog.
class SweepObserver {
 public:
  // Bit i of `dead` stands for block i.
  virtual void OnReclaim(const ManagedSpan& span, std::span<const uint64_t> dead) = 0;

 protected:
  ~SweepObserver() = default;
};

// The last phase of a cycle: frees the blocks of condemned spans that are not live, and ages the
// rest. It changes only bitmaps, never the blocks, and runs beside the host. Workers share out a
// region's shards.
class Sweeper {
 public:
  Sweeper(ManagedHeap& heap, WriteTracker& tracker, WorkerPool& workers)
      : heap_(heap), tracker_(tracker), workers_(workers), log_(heap.metadata()) {}

  // `map` is that of the cycle's last stop. `observer` may be null.
  void Sweep(Cycle cycle, const MemoryMap& map, SweepObserver* observer, size_t workers,
             Stats& stats);
  // For a cancelled cycle: gives all condemned spans back to their shards, reclaiming nothing.
  void KeepAll();

  ReclaimLog& log() { return log_; }

 private:
  // What sweeping one shard has found.
  struct Harvest {
    ReclaimLog log;
    // Adjacent spans that will be allocated from, and the part from the first to the last armed
    // one.
    Range reused{}, armed{};
    bool were_filled = true;  // All of them, and with small blocks: so they are probably resident.
    size_t blocks = 0, bytes = 0, pages = 0;
  };

  void SweepShard(const Shard& shard, Cycle cycle, SweepObserver* observer, Stats& stats);
  void SweepSpan(ManagedSpan& span, Cycle cycle, SweepObserver* observer, Harvest& harvest);
  bool LeavesFallow(const ManagedSpan& span, size_t live_blocks);
  void Unprotect(const ManagedSpan& span, std::span<const uint64_t> dead) const;
  void Disarm(Harvest& harvest);

  ManagedHeap& heap_;
  WriteTracker& tracker_;
  WorkerPool& workers_;
  Lock lock_;  // For adding up the workers' harvests.
  ReclaimLog log_;
  const MemoryMap* protecting_map_ = nullptr;  // Null unless the host has protected managed memory.
  Relaxed<int64_t> fallow_allowance_;          // In bytes, until the next full cycle.
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_SWEEPER_H_
