#ifndef TIDEMARK_GC_MARKING_TRACKED_MARKING_H_
#define TIDEMARK_GC_MARKING_TRACKED_MARKING_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/doubt.h"
#include "gc/heap/stats.h"
#include "gc/marking/indirect_marking.h"
#include "gc/marking/marking.h"
#include "gc/marking/remembered_set.h"
#include "gc/marking/throttle.h"
#include "gc/marking/written_cards.h"
#include "host/memory/write_tracker.h"
#include "host/process.h"

namespace tidemark {

// Marks while the host runs. The host may store a pointer in memory that is already scanned, so the
// kernel acts as the write barrier: it reports each card that was written since it was *armed*
// (write-protected).
//
// A *pass* arms the written cards again and then scans them. Once passes are short, a final stop
// scans the last few cards and the registers. A stop that exceeds its time budget resumes the
// threads, and marking carries on. New blocks start unmarked, and are found like any other.
class TrackedMarking {
 public:
  struct Settings {
    bool expect_survivors;
    bool has_client;
    Verifier* verifier;
    absl::FunctionRef<bool()> may_stop;                    // Asked before each final stop.
    absl::FunctionRef<void(bool finished)> in_final_stop;  // Called last in each.
  };

  TrackedMarking(Process& process, ManagedHeap& heap, Marking& marking, IndirectMarking& indirect,
                 WorkerPool& workers, Throttle& throttle)
      : process_(process),
        marking_(marking),
        indirect_(indirect),
        throttle_(throttle),
        tracker_(process.proc),
        cards_(heap.metadata()),
        written_(process, heap, tracker_, cards_, workers) {}

  // Returns a doubt if writes cannot be tracked.
  Doubt Open();
  // Forgets all that is tracked and remembered, so the next cycle reads everything.
  void Close();
  bool allows_young() const { return remembers_; }
  WriteTracker& tracker() { return tracker_; }

  const Cards& cards() const { return cards_; }

  // Marks until a final stop is worth a try.
  Doubt Start(Cycle cycle, const Settings& settings, Stats& stats);
  // After Doubt::kNoSafepoint it may be called again, at any time.
  Doubt Finish(const Settings& settings, Stats& stats);
  // Call before anything is reclaimed. The final stop may not have read the list of mappings.
  Doubt MakeUpForStaleSurvey(bool is_stopped = false);
  bool is_survey_stale() const { return is_survey_stale_; }

 private:
  Doubt Converge(const Settings& settings, Stats& stats, int64_t previous);
  Doubt Pass(const Settings& settings, Stats& stats, int64_t& scan_time);
  Doubt StopPromptly(const Settings& settings);
  Doubt FinishInStop(int64_t budget, Stats& stats, bool& finished);

  Process& process_;
  Marking& marking_;
  IndirectMarking& indirect_;
  Throttle& throttle_;
  WriteTracker tracker_;
  Cards cards_;
  WrittenCards written_;
  bool remembers_ = false;
  int final_stops_ = 0;  // In this cycle.
  // Set once a final stop has met an unreadable PROT_NONE card. Later ones lift the protection.
  bool lifts_protection_ = false;
  bool is_survey_stale_ = false;  // In this stop.
  bool needs_survey_ = false;     // In this cycle.
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_TRACKED_MARKING_H_
