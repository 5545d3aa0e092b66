#ifndef TIDEMARK_GC_COLLECTOR_H_
#define TIDEMARK_GC_COLLECTOR_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "allocator/heap.h"
#include "gc/collector_thread.h"
#include "gc/cycle_runner.h"
#include "gc/managed_heap.h"
#include "gc/notes.h"
#include "gc/pacer.h"
#include "gc/process.h"
#include "gc/references.h"
#include "gc/root_registry.h"
#include "gc/stats.h"
#include "gc/throttle.h"

namespace tidemark {

// Someone else with work for the collector's thread.
class CollectorClient : public SweepObserver {
 public:
  // Does what is due, and says when more will be.
  virtual int64_t OnWake() = 0;

 protected:
  ~CollectorClient() = default;
};

// The managed heap with its thread: allocation that waits for room, and cycles that pace
// themselves. It must lie in a heap's metadata, which is no root. A process runs one at a time.
class Collector final : CollectorThread::Duties {
 public:
  Collector(Heap& malloc_heap, RootRegistry& registry, MetadataArena& root_memory,
            const CollectorOptions& options);

  // Callers of these take turns. Start may follow Stop, or ResetAfterFork in a child.
  void SetClient(CollectorClient& client) { client_ = &client; }  // Before Start.
  bool Start();
  void Stop();
  void ResetAfterFork(const Mutator* survivor, const Region* entered);
  // Null if memory is exhausted.
  Region* Register(const RegionSettings& settings);

  // `bytes` is without the padding. Null if even a full cycle leaves no room.
  void* Allocate(Mutator& mutator, Region& region, const Shape& shape, size_t bytes,
                 size_t alignment = kMinAlignment);
  void Free(ManagedBlock block);
  // Keeps the first `live_bytes`. On failure returns null and leaves the block as it was.
  void* Reallocate(Mutator& mutator, ManagedBlock block, size_t live_bytes, size_t bytes);

  // Waits for a cycle that begins after the call. False if it was cancelled or there is no thread.
  bool Collect(bool young);
  // Runs `task` on the collector's thread and waits for it. False if there is none.
  bool Run(absl::FunctionRef<void()> task) { return thread_.Run(task); }
  // Runs `call` while no mapping is registered for tracking.
  void WithoutTracking(absl::FunctionRef<void()> call);

  // For tasks and the client.
  bool CollectHere(const char* rule);
  Process& process() { return engine_->process; }
  Notes& notes() { return engine_->notes; }
  bool has_own_descriptors() const { return has_own_descriptors_; }
  int64_t cycle_started_at() const { return cycle_started_at_; }

  Stats stats();
  ManagedHeap& heap() { return heap_; }
  References& references() { return references_; }
  const CollectorThread& thread() const { return thread_; }
  void ForEachLock(LockVisitor visit);

 private:
  // What only the collector's threads change. A fork may catch it half done, so a child makes its
  // own.
  struct Engine {
    explicit Engine(Collector& owner)
        : process(owner.malloc_heap_, owner.heap_, owner.registry_),
          cycles(process, owner.references_, owner.throttle_, notes, owner.options_) {}

    Process process;
    Notes notes;
    CycleRunner cycles;
    Pacer pacer;
    size_t memory_limit = SIZE_MAX;
    uint64_t last_young = 0;  // The numbers, by `cycles_begun_`, of the last that finished.
    uint64_t last_full = 0;
  };

  void OnStart() override;
  int64_t OnWake() override;
  void OnStop() override;

  void StartWorkers();
  void Pace(Mutator& mutator, const Region& region);
  void Repay(Mutator& mutator, size_t slices);
  void* AllocateAfterCycles(Mutator& mutator, Region& region, const Shape& shape, size_t bytes,
                            size_t alignment);
  bool CatchUp(uint64_t asked_after, bool young, const char* rule);
  CycleRunner::Result RunCycle(const char* rule, CycleRunner::Request request);
  Pacer::State PacerState() const;
  size_t Ceiling(bool reread_limit);
  void FollowPlan();

  Heap& malloc_heap_;
  RootRegistry& registry_;
  const CollectorOptions options_;
  ManagedHeap heap_;
  References references_;
  CollectorThread thread_{*this};
  CollectorClient* client_ = nullptr;
  Engine* engine_ = nullptr;
  bool has_own_descriptors_ = false;
  int64_t cycle_started_at_ = 0;

  alignas(kCacheLineBytes) Throttle throttle_;
  Relaxed<size_t> trigger_bytes_;
  Relaxed<bool> woken_;  // Spares further wake-ups until the thread has looked.
  // Sequentially consistent: a cycle that counts itself after a caller's read starts after the
  // call.
  std::atomic<uint64_t> cycles_begun_ = 0;
  int tracking_holds_ = 0;

  Lock stats_lock_;
  Stats stats_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_COLLECTOR_H_
