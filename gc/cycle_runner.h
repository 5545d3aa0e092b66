#ifndef TIDEMARK_GC_CYCLE_RUNNER_H_
#define TIDEMARK_GC_CYCLE_RUNNER_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/doubt.h"
#include "base/notes.h"
#include "gc/heap/stats.h"
#include "gc/marking/frozen_marking.h"
#include "gc/marking/marking.h"
#include "gc/marking/safepoint.h"
#include "gc/marking/throttle.h"
#include "gc/marking/tracked_marking.h"
#include "gc/marking/verifier.h"
#include "gc/references/reference_processor.h"
#include "gc/sweeper.h"
#include "host/process.h"
#include "host/snapshot.h"
#include "host/threads/worker_pool.h"

namespace tidemark {

struct CollectorOptions {
  MarkingWay best_way = MarkingWay::kTracked;  // The later ways are fallbacks.
  bool verify = false;
  bool log = false;
  SweepObserver* observer = nullptr;
};

// Runs one garbage collection cycle at a time, on the service thread: marks the reachable blocks,
// processes references, and sweeps. A cycle that meets a doubt (a reason not to trust its marks) is
// cancelled, and reclaims nothing. One that cannot reach a Safepoint is *suspended*.
class CycleRunner {
 public:
  struct Request {
    bool young = false;  // Ignored unless writes have been tracked since the last cycle.
    SoftPressure soft{};
    bool expect_survivors = false;
    bool may_track = true;
    Client* client = nullptr;
    bool is_small = false;    // Marking with the threads stopped is worth a try.
    bool is_awaited = false;  // See ShouldSnapshot.
  };
  struct Result {
    Doubt doubt;
    Stats stats;
    size_t root_bytes = 0;
    bool was_too_large = false;  // For Request::is_small.
  };

  CycleRunner(Process& process, ManagedHeap& heap, References& references, WeakSlots& weak_slots,
              Safepoint& safepoint, Throttle& throttle, const CollectorOptions& options);

  void Begin(const Request& request);
  // Runs the cycle that has begun to its end, or until it is suspended: the doubt is then
  // kNoSafepoint. `is_attended` says that a host thread waits in the collector throughout.
  Result Run(bool is_attended);
  bool is_suspended() const { return progress_.has_value(); }
  void AbandonIfSuspended();
  bool allows_young() const { return tracked_.allows_young(); }
  void StopTracking() {
    AbandonIfSuspended();
    tracked_.Close();
  }
  void UndoInterruptedCycle();

  Marking& marking() { return marking_; }
  ReclaimLog& reclaim_log() { return sweeper_.log(); }
  WorkerPool& workers() { return workers_; }
  Verifier* verifier() const { return verifier_; }

 private:
  // What a suspended cycle must remember.
  struct Progress {
    Request request;
    MarkingWay way = MarkingWay::kNone;  // The next to try, once it is chosen.
    bool was_too_large = false;
    bool has_started_tracking = false;
    bool is_attended = false;
    bool has_processed_references = false;
    Doubt doubt_in_stop{};
    Stats stats{};
  };

  bool ShouldTrack(const Request& request);
  bool ShouldSnapshot() const;
  // Its attendant must then wait until they are found: the client may revive the block of any that
  // is not due.
  bool ClientHasFinalizers() const {
    return progress_->request.client != nullptr && references_.any();
  }
  bool ReachSafepoint() {
    return safepoint_.Reach(progress_->request.client != nullptr && !progress_->is_attended);
  }
  Doubt Mark(SnapshotMarking& snapshot);
  Doubt MarkTracked();
  Doubt StartOver();
  Doubt MarkInSnapshot(SnapshotMarking& snapshot);
  Doubt MarkSmall();
  Doubt MarkStopped(size_t most_bytes = SIZE_MAX);
  void Condemn();
  Doubt ClearWeakSlots();
  Doubt ProcessReferences();
  void Cancel(Doubt doubt);
  void Sweep();
  void End();

  Process& process_;
  ManagedHeap& heap_;
  WeakSlots& weak_slots_;
  Safepoint& safepoint_;
  Throttle& throttle_;
  const CollectorOptions options_;
  Verifier* const verifier_;
  WorkerPool workers_;
  Marking marking_{heap_, process_.malloc_heap, process_.proc, workers_};
  IndirectMarking indirect_;
  TrackedMarking tracked_{process_, heap_, marking_, indirect_, workers_, throttle_};
  ReferenceProcessor references_;
  Sweeper sweeper_{heap_, tracked_.tracker(), workers_};

  Cycle cycle_;
  std::optional<Progress> progress_;
  // See ShouldSnapshot.
  size_t weakly_kept_bytes_ = 0;
  int snapshots_keeping_ = 0;
  bool weak_slots_churn_ = false;
  int untracked_cycles_left_ = 0;
  int untracked_backoff_ = 2;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_CYCLE_RUNNER_H_
