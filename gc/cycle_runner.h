#ifndef TIDEMARK_GC_CYCLE_RUNNER_H_
#define TIDEMARK_GC_CYCLE_RUNNER_H_

#include <cstddef>
#include <cstdint>

#include "gc/doubt.h"
#include "gc/marking.h"
#include "gc/notes.h"
#include "gc/process.h"
#include "gc/reference_processor.h"
#include "gc/snapshot.h"
#include "gc/stats.h"
#include "gc/sweeper.h"
#include "gc/throttle.h"
#include "gc/tracked_marking.h"
#include "gc/verifier.h"
#include "gc/worker_pool.h"

namespace tidemark {

struct CollectorOptions {
  MarkingWay best_way = MarkingWay::kTracked;  // The later ways are fallbacks.
  bool verify = false;
  bool log = false;
  size_t window_bytes = kDefaultWindowBytes;
  // Only tests change these.
  void (*on_phase_change)() = nullptr;
  bool paced = true;
  bool rescan_written_cards = true;
};

// Runs cycles, on the collector's thread.
class CycleRunner {
 public:
  struct Request {
    bool young = false;  // If that is possible.
    SoftPressure soft{};
    bool expect_survivors = false;
    bool may_track = true;
    SweepObserver* observer = nullptr;
  };
  struct Result {
    Doubt doubt;
    Stats stats;
    size_t root_bytes = 0;
  };

  CycleRunner(Process& process, References& references, Throttle& throttle, Notes& notes,
              const CollectorOptions& options);

  Result Run(const Request& request);
  bool allows_young() const { return tracked_.allows_young(); }
  void StopTracking() { tracked_.Close(); }
  void UndoInterruptedCycle();

  Marking& marking() { return marking_; }
  WorkerPool& workers() { return workers_; }
  Verifier* verifier() const { return verifier_; }

 private:
  Doubt Mark(const Request& request, bool track, Snapshot& snapshot, Stats& stats);
  bool ShouldTrack(const Request& request);
  Doubt MarkTracked(const Request& request, Stats& stats);
  Doubt ProcessReferences(Stats& stats);

  Process& process_;
  ManagedHeap& heap_;
  Throttle& throttle_;
  Notes& notes_;
  const CollectorOptions options_;
  Verifier* const verifier_;
  WorkerPool workers_;
  Marking marking_{heap_, process_.malloc_heap, process_.proc, workers_};
  TrackedMarking tracked_{process_, marking_, workers_, throttle_};
  ReferenceProcessor references_;
  Sweeper sweeper_{heap_, tracked_.tracker()};

  Cycle cycle_;
  int untracked_cycles_left_ = 0;
  int untracked_backoff_ = 2;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_CYCLE_RUNNER_H_
