#include "gc/marking/tracked_marking.h"

#include "gc/marking/verifier.h"
#include "host/lifted_protection.h"

namespace tidemark {

namespace {

constexpr int kMaxStops = 5;
constexpr int kMaxPasses = 12;
// After a longer pass, throttling the host harder costs it less than more such passes would.
constexpr int64_t kLongPass = 50 * kMillisecond;
// A pass that scans for no longer than this leaves little enough for a stop.
constexpr int64_t kShortPass = 400 * kMicrosecond;
// The time allowed for scanning in the first try at a final stop. Each retry doubles it.
constexpr int64_t kStopBudget = kMillisecond;
constexpr int64_t kTimePerStack = 10 * kMicrosecond;

// Every pass and every stop reads the ends of all stacks again.
int64_t TimeForStacks(const World& world) {
  return static_cast<int64_t>(world.threads().size()) * kTimePerStack;
}

int64_t StopBudget(const World& world) { return kStopBudget + TimeForStacks(world); }

// Writes to pinned OS pages bypass the page tables, so tracking misses them. The kernel counts
// RDMA's pins, but not always io_uring's fixed buffers.
bool MayHavePinnedPages(const Process& process) {
  return process.roots.map().has_io_uring() || process.proc.CountsPinnedPages();
}

}  // namespace

Doubt TrackedMarking::Open() {
  if (MayHavePinnedPages(process_)) return Doubt::kPinnedPages;
  return tracker_.is_open() ? Doubt() : tracker_.Open();
}

void TrackedMarking::Close() {
  tracker_.Close();
  cards_.Clear();
  remembers_ = lifts_protection_ = is_survey_stale_ = false;
}

Doubt TrackedMarking::Start(Cycle cycle, const Settings& settings, Stats& stats) {
  if (Doubt doubt = marking_.Begin(cycle, &cards_, settings.verifier)) return doubt;
  // Only to learn which cores the host is using.
  if (Doubt doubt = process_.Stop()) return doubt;
  if (!cycle.young && settings.verifier != nullptr) settings.verifier->ForgetFreedBlocks();
  process_.Resume();
  process_.world.LeaveBusyCores();

  cards_.old_to_young.Flip().MoveAllTo(cards_.pending);
  if (!cycle.young) cards_.into_regions.Flip().MoveAllTo(cards_.pending);
  int64_t first_time = 0;
  if (Doubt doubt = Pass(settings, stats, first_time)) return doubt;

  tracker_.EndFirstPass();

  final_stops_ = 0;
  needs_survey_ = false;
  return Converge(settings, stats, first_time);
}

Doubt TrackedMarking::Finish(const Settings& settings, Stats& stats) {
  while (settings.may_stop()) {
    if (Doubt doubt = StopPromptly(settings)) return doubt;
    bool finished = false;
    Doubt failure = FinishInStop(StopBudget(process_.world) << final_stops_, stats, finished);
    if (finished && settings.verifier != nullptr)
      failure = MakeUpForStaleSurvey(/*is_stopped=*/true);
    settings.in_final_stop(finished && !failure);
    process_.Resume();
    process_.world.LeaveBusyCores();
    remembers_ = finished;
    if (failure || finished) return failure;

    throttle_.Hurry();
    {
      const Stopwatch stopwatch(stats.mark_time);
      marking_.DrainBesideHost(process_.world.CoresForCycles());
    }
    if (++final_stops_ == kMaxStops) return Doubt::kNotConverging;
    if (Doubt doubt = Converge(settings, stats, kNever)) return doubt;
  }
  return Doubt::kNoSafepoint;
}

// Runs up to 12 passes, until one is short enough (0.4 ms, plus time for stacks) to try a final
// stop. Each pass scans what the host wrote during the one before, so passes shrink only if marking
// outruns the host's writes. When a pass fails to halve the `previous` scan time, allocating
// threads are throttled harder. If even at full throttle it gains less than 1/8, more passes are
// useless: try a stop anyway, or return kNotConverging if the pass took over 32 ms.
Doubt TrackedMarking::Converge(const Settings& settings, Stats& stats, int64_t previous) {
  for (int pass = 0; pass < kMaxPasses && !test_hooks.skip_rescan; ++pass) {
    int64_t scan_time = 0;

    if (Doubt doubt = Pass(settings, stats, scan_time)) return doubt;
    if (scan_time <= kShortPass + TimeForStacks(process_.world)) break;
    if (scan_time > previous / 2) {
      if (!throttle_.can_hurry_more() && scan_time > previous - previous / 8) {
        return scan_time > kStopBudget << kMaxStops ? Doubt::kNotConverging : Doubt();
      }
      throttle_.Hurry();
    }
    for (int64_t time = scan_time; time > kLongPass; time /= 2) throttle_.Hurry();
    previous = scan_time;
  }
  return {};
}

// Stops the host. If that alone held threads for long (say, another was in a page fault), resumes
// them and stops once more, so that the delay and the scanning do not add up to one long pause.
// With no idle core every stop is slow, so there is no retry.
Doubt TrackedMarking::StopPromptly(const Settings& settings) {
  if (Doubt doubt = process_.Stop()) return doubt;
  if (process_.world.PauseSoFar() > StopBudget(process_.world) && process_.world.HasIdleCore()) {
    process_.Resume();
    os::Sleep(kShortPass);
    if (Doubt doubt = process_.Stop()) return doubt;
  }
  // A client's weak slots are cleared before a stale survey is checked, so it must gain much.
  is_survey_stale_ = (!settings.has_client || process_.roots.has_many_mappings()) &&
                     !needs_survey_ && !lifts_protection_ && tracker_.may_check_owners_later() &&
                     process_.roots.TryToReuseSurvey();
  return is_survey_stale_ ? Doubt() : process_.SurveyOrResume();
}

// The verifier and the sweep need to know the mappings. And a new io_uring, or a mapping that the
// host has just begun to track by itself, may have hidden writes from the stop.
Doubt TrackedMarking::MakeUpForStaleSurvey(bool is_stopped) {
  if (!std::exchange(is_survey_stale_, false)) return {};
  if (Doubt doubt =
          is_stopped ? process_.roots.Survey(process_.proc.maps) : process_.roots.Resurvey())
    return doubt;
  if (Doubt doubt = process_.roots.ListRanges(Roots::Purpose::kCycle)) return doubt;
  if (Doubt doubt = written_.CheckOwners()) return doubt;
  if (process_.roots.map().has_io_uring()) return Doubt::kPinnedPages;
  return WriteTracker::expects_host_registrations() ? Doubt::kScanFailed : Doubt();
}

Doubt TrackedMarking::Pass(const Settings& settings, Stats& stats, int64_t& scan_time) {
  using enum WrittenCards::Arm;
  const WrittenCards::Arm arm = settings.expect_survivors ? kEverything : kWhatIsLive;
  {
    const Stopwatch stopwatch(stats.roots_time);
    if (Doubt doubt = process_.roots.Resurvey()) return doubt;
    if (Doubt doubt = process_.roots.ListRanges(Roots::Purpose::kCycle)) return doubt;
    if (Doubt doubt = written_.Collect(marking_.cycle(), arm)) return doubt;
  }
  CallPhaseTestHook();
  {
    const Stopwatch stopwatch(scan_time);
    written_.HandPendingTo(marking_.first_marker());
    written_.HandUntrackedTo(marking_.first_marker());
    marking_.DrainBesideHost(process_.world.CoresForCycles());
  }
  stats.mark_time += scan_time;
  const Stopwatch stopwatch(stats.references_time);
  indirect_.Prepare(marking_, process_.world.CoresForCycles());
  return marking_.doubt();
}

Doubt TrackedMarking::FinishInStop(int64_t budget, Stats& stats, bool& finished) {
  indirect_.AskForRoots();
  {
    const Stopwatch stopwatch(stats.roots_time);
    if (Doubt doubt = process_.roots.ListRanges(Roots::Purpose::kCycle)) return doubt;
    if (MayHavePinnedPages(process_)) return Doubt::kPinnedPages;
    if (!test_hooks.skip_rescan) {
      if (Doubt doubt = written_.CollectInStop(marking_.cycle(), is_survey_stale_)) return doubt;
    }
  }
  const Stopwatch stopwatch(stats.mark_time);
  LiftedProtection protection(process_);
  if (Doubt doubt = lifts_protection_ ? protection.Lift() : Doubt()) return doubt;
  marking_.TakeSkippedCards();
  const int64_t deadline = os::Now() + budget;
  Marker& marker = marking_.first_marker();
  marker.AddRegisters(process_.world.registers());
  written_.HandPendingTo(marker);
  written_.HandUntrackedTo(marker);
  const bool drained =
      marking_.Drain(WorkerPool::kMaxWorkers, deadline) && indirect_.Finish(marking_, budget);
  const bool skipped_any = drained && !lifts_protection_ && !process_.proc.reads_protected &&
                           written_.AnyPendingIsProtected();
  lifts_protection_ |= skipped_any;
  // Only a survey can tell whether those cards are protected or unmapped.
  const bool lacked_survey = is_survey_stale_ && marking_.TakeSkippedCards();
  needs_survey_ |= lacked_survey;
  const Doubt doubt = cards_.lost_any() ? Doubt::kOutOfMemory : marking_.doubt();
  finished = drained && !skipped_any && !lacked_survey && !doubt;
  return doubt;
}

}  // namespace tidemark
