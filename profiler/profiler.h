#ifndef TIDEMARK_PROFILER_PROFILER_H_
#define TIDEMARK_PROFILER_PROFILER_H_

#include <atomic>
#include <optional>

#include "gc/collector.h"
#include "host/service_thread.h"
#include "profiler/control_socket.h"
#include "profiler/examination.h"
#include "profiler/peak_watch.h"
#include "profiler/reclaim_policy.h"
#include "profiler/report/ledger.h"
#include "profiler/report/memory_profile.h"
#include "profiler/report/report_store.h"
#include "profiler/scan/suspects.h"
#include "profiler/stacks/stacks.h"

namespace tidemark {

struct ProfilerOptions {
  bool scan = false;
  bool reclaim = false;
  int64_t interval = kNever;
  int64_t skip_children = 0;
  const char* suppressions = "";          // A path.
  const char* default_suppressions = "";  // The text that the host supplies.
};

// How a process, or the program in it, is about to end. All but kExit may fail to happen.
enum class Ending : uint8_t { kExit, kDetach, kExec, kSignal };

// The leak profiler. On the service thread, it scans the malloc heap for leaks (periodically, on
// request and at exit), records the results in a Ledger and a MemoryProfile, and writes reports.
// Allocate it in a heap's metadata, which is not a root, so that its own pointers keep no block
// alive.
class Profiler final : public Service, public SweepObserver, ControlSocket::Scanner {
 public:
  // `collector` stays null until the process registers a region. `store` is null if no option asks
  // for reports.
  Profiler(ServiceThread& thread, const std::atomic<Collector*>& collector, Stacks& stacks,
           ReportStore* store, const ProfilerOptions& options);

  // The caller must serialise calls of these two.
  void UseLearner(RuleLearner& learner);
  void ResetAfterFork(int64_t first_scan_not_before);

  // These two run a full cycle if there are regions, and a scan if leaks are on, and write a
  // report. They return 0 or an errno.
  int Report(const char* path);
  int Finish(Ending ending);
  // Call if the ending did not happen.
  void Resume();
  // Scans, and saves a report. True if it finds any leak that is not known to be suppressed.
  bool FindsLeaks();

  // Call after an allocation that may have taken a new span, once its trailer is written.
  void NoteAllocation() {
    if (state_.peak_watch.NeedsWaking()) thread_.Wake();
  }

  // The host's malloc does not lead to ours, so scans cannot see its blocks.
  void NoteOtherMalloc() { other_malloc_.set(true); }

  Stacks& stacks() { return stacks_; }
  Suspects& suspects() { return suspects_; }

 private:
  // A fork can happen in the middle of an update, so the child constructs this state again.
  struct State {
    explicit State(Profiler& owner);

    Ledger ledger;
    MemoryProfile memory;
    PeakWatch peak_watch;
    WorkerPool workers;
    SuppressionCheck suppressions;
    ReclaimPolicy reclaim_policy;
    ControlSocket socket;
    int64_t started_unix_ms = 0;
    int64_t next_scan_at = kNever;
    int64_t quiet_until = 0;  // For a forked child that is skipped.
    int64_t save_peak_at = kNever, may_save_peak_at = 0;
    bool is_forked = false;
    // The threads that wait to end the process or our threads. A periodic scan gives way to them.
    Relaxed<int> impatient;
    Doubt last_doubt;  // Why the last scan was skipped.
    std::optional<Ending> ending;
  };

  using ScanWishes = Examination::Wishes;

  void OnStart() override;
  int64_t OnWake() override;
  void BeforeStop() override;
  void OnStop() override;
  void OnReclaim(const ManagedSpan& span, std::span<const uint64_t> dead) override;
  const char* ScanInto(const File& report) override;

  Doubt CollectAndScan(const char* rule, ScanWishes wishes);
  Doubt Scan(ScanWishes wishes);
  void Record(Examination& examination, int64_t started_at, bool is_last);
  bool Interlude(bool watches_peak);
  int64_t WatchPeak();
  bool Run(absl::FunctionRef<void()> task) { return thread_.Run(task, this); }
  Heaps heaps() const;
  bool HasFindings() const;
  void TakeReclaimLog();
  int Write(const File& file);
  int Save(ReportStore::Occasion occasion);

  ServiceThread& thread_;
  Process& process_;
  const std::atomic<Collector*>& collector_;
  Stacks& stacks_;
  ReportStore* const store_;
  const ProfilerOptions options_;
  Relaxed<bool> other_malloc_;
  Suspects suspects_;
  HiddenPointers hidden_pointers_;
  State state_{*this};
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_PROFILER_H_
