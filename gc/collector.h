#ifndef TIDEMARK_GC_COLLECTOR_H_
#define TIDEMARK_GC_COLLECTOR_H_

#include <sched.h>

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "allocator/heap.h"
#include "base/notes.h"
#include "gc/cycle_runner.h"
#include "gc/descriptor_watch.h"
#include "gc/heap/managed_heap.h"
#include "gc/heap/stats.h"
#include "gc/marking/throttle.h"
#include "gc/pacer.h"
#include "gc/references/references.h"
#include "host/memory/root_registry.h"
#include "host/process.h"
#include "host/service_thread.h"

namespace tidemark {

// The garbage collector's entry point. Host threads allocate and free through it, and wait for a
// cycle when there is no room. On the service thread it runs the cycles that Pacer asks for.
//
// The object must lie in a heap's metadata, so that its fields are not scanned as roots.
class Collector final : public Service {
 public:
  Collector(ServiceThread& thread, MetadataArena& root_memory, const CollectorOptions& options);

  // In a forked child. The arguments are those of its one thread, and may be null.
  void ResetAfterFork(const Mutator* survivor, const Region* entered);

  // Null if memory is exhausted.
  Region* Register(const RegionSettings& settings);
  // There is at most one, for good. Call before any block depends on it.
  void SetClient(Client& client);
  // No cycle starts by itself before the heap has this size.
  void SetLeastHeapBytes(size_t bytes);

  // `bytes` is without the padding. Null if even a full cycle leaves no room.
  void* Allocate(Mutator& mutator, Region& region, const Shape& shape, size_t bytes,
                 size_t alignment = kMinAlignment);
  void Free(ManagedBlock block);
  // Keeps the first `live_bytes`. On failure returns null and leaves the block as it was.
  void* Reallocate(Mutator& mutator, ManagedBlock block, size_t live_bytes, size_t bytes);

  // References::SetFinalizer, with the pacing that finalizers need.
  int SetFinalizer(ManagedBlock block, uintptr_t address,
                   const References::FinalizerRequest& request,
                   References::FinalizerCall* replaced = nullptr);
  // Call after SetFinalizer, holding no lock of the client's. See DescriptorWatch.
  void CollectIfShortOfDescriptors();
  // Counts `bytes` outside the heap as part of `block`, when it comes to starting cycles. Returns 0
  // or an errno.
  int SetOwnedBytes(Mutator& mutator, ManagedBlock block, size_t bytes);
  // See Safepoint::Hold.
  void HoldCycles() {
    if (!thread_.is_in_this_process()) safepoint_.Leave();
    safepoint_.Hold();
  }
  bool ReleaseCycles();
  bool is_held() const { return safepoint_.is_held(); }
  // For a thread of the client's, at a moment when it could as well allocate.
  void OfferToAttend();
  // Waits for a cycle that begins after the call. False if that was cancelled, if cycles are held,
  // or if there is no service thread.
  bool Collect(bool young);
  // Runs `call` while no mapping is registered for tracking.
  void WithoutTracking(absl::FunctionRef<void()> call);

  // These three are for the service thread.
  bool CollectHere(const char* rule);
  ReclaimLog& reclaim_log() { return engine_.cycles.reclaim_log(); }
  int64_t cycle_started_at() const { return engine_.cycle_started_at; }

  Stats stats();
  ManagedHeap& heap() { return heap_; }
  References& references() { return references_; }
  WeakSlots& weak_slots() { return weak_slots_; }
  void ForEachLock(LockVisitor visit);

 private:
  // The state of cycles. A fork may catch it half changed, so a child makes it afresh.
  struct Engine {
    explicit Engine(Collector& owner)
        : cycles(owner.process_, owner.heap_, owner.references_, owner.weak_slots_,
                 owner.safepoint_, throttle, owner.options_) {}

    alignas(kCacheLineBytes) Throttle throttle;
    CycleRunner cycles;
    Pacer pacer;
    size_t memory_limit = SIZE_MAX;
    int tracking_holds = 0;  // Calls of WithoutTracking in progress.
    int64_t cycle_started_at = 0;
    // Of the cycle that is running or suspended.
    const char* rule = nullptr;
    bool is_small = false;
    int64_t time_spent = 0;
    int64_t prepared_at = 0;
    bool is_attended = false;  // See RunAttended.
    // The numbers (see `cycles_begun_`) of the last finished cycle of any kind, and last full one.
    uint64_t last_young = 0;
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
  // Runs `task` on the service thread, with the caller as the attendant of any cycle in it.
  void RunAttended(absl::FunctionRef<void()> task);
  bool IsPutOff() const {
    const Client* client = client_;
    return is_held() || (client != nullptr && client->IsDeclining());
  }
  void AttendIfWanted();
  void LetFinalizersCatchUp();
  int64_t ContinueOrAbandon();
  Doubt RunCycle(const char* rule, CycleRunner::Request request);
  void Prepare();
  Doubt ContinueCycle();
  Pacer::State PacerState() const;
  size_t MallocBytes() const {
    return has_finalizers_.get() ? process_.malloc_heap.pages().space.used_bytes() : 0;
  }
  void WakeOnce() {
    if (!woken_.get() && !woken_.exchange(true)) Wake();
  }
  void Wake() {
    waker_core_.set(sched_getcpu());
    thread_.Wake();
  }
  size_t Ceiling(bool reread_limit);
  void FollowPlan();

  ServiceThread& thread_;
  Process& process_;
  const CollectorOptions options_;
  ManagedHeap heap_{kDefaultWindowBytes};
  References references_;
  WeakSlots weak_slots_{heap_, process_.registry};
  alignas(kCacheLineBytes) Safepoint safepoint_;
  // Sequentially consistent: a reader must not see it half constructed.
  std::atomic<Client*> client_ = nullptr;
  Relaxed<size_t> least_heap_bytes_;
  Relaxed<bool> wants_young_cycles_;  // So tracking must go on, even in a small heap.
  Relaxed<bool> has_finalizers_;
  DescriptorWatch descriptors_;
  Engine engine_{*this};

  alignas(kCacheLineBytes) Relaxed<size_t> trigger_bytes_;
  Relaxed<size_t> weak_slot_trigger_;
  Relaxed<size_t> least_malloc_bytes_, most_malloc_bytes_;  // See Pacer::quiet_malloc_bytes.
  Relaxed<uint64_t> abandon_at_{UINT64_MAX};  // Of allocated bytes, while a cycle is suspended.
  Relaxed<bool> woken_;  // Suppresses repeat wake-ups until the service thread has run.
  // The kernel often wakes the service thread on its waker's core, where it holds the waker up.
  Relaxed<int> waker_core_{-1};
  // Sequentially consistent: a cycle whose number is above the one that Collect read must have
  // begun after that call, or it could miss the caller's garbage.
  std::atomic<uint64_t> cycles_begun_ = 0;

  Lock stats_lock_;
  Stats stats_ TIDEMARK_GUARDED_BY(stats_lock_);
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_COLLECTOR_H_
