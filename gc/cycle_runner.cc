#include "gc/cycle_runner.h"

#include <algorithm>

#include "gc/marking/frozen_marking.h"
#include "gc/pacer.h"
#include "host/frozen_work.h"

namespace tidemark {

namespace {

constexpr const char* kNotTracked = "A cycle was marked in a snapshot, without tracking";
constexpr const char* kNotInSnapshot = "A cycle was marked with the threads stopped";
constexpr const char* kCancelled = "A cycle was cancelled, and reclaimed nothing";

// Slots *churn* if a cycle clears one for each so many bytes of the heap.
constexpr size_t kHeapBytesPerChurningSlot = 512;

}  // namespace

CycleRunner::CycleRunner(Process& process, ManagedHeap& heap, References& references,
                         WeakSlots& weak_slots, Safepoint& safepoint, Throttle& throttle,
                         const CollectorOptions& options)
    : process_(process),
      heap_(heap),
      weak_slots_(weak_slots),
      safepoint_(safepoint),
      throttle_(throttle),
      options_(options),
      verifier_(options.verify ? heap.metadata().New<Verifier>(process, heap) : nullptr),
      indirect_(heap, process.roots, references.ephemerons(), weak_slots),
      references_(references, indirect_, process.proc, workers_) {}

void CycleRunner::Begin(const Request& request) {
  progress_ = Progress{request};
  cycle_ = heap_.BeginCycle(/*young=*/false);
  references_.WeakenSoft(request.soft);
  indirect_.Begin(request.client);
  process_.roots.SkipDeadStacksInCycles(request.client != nullptr);
}

CycleRunner::Result CycleRunner::Run(bool is_attended) {
  progress_->is_attended = is_attended;
  SnapshotMarking snapshot(process_, heap_, indirect_, workers_, verifier_);
  Doubt doubt = Mark(snapshot);
  throttle_.EndHurry();
  if (doubt == Doubt::kNoSafepoint) {
    progress_->stats.pauses.Add(process_.world.TakePauses());
    return {doubt, {}};
  }
  CallPhaseTestHook();
  // A client promises that no root lies in memory that it tracks by itself, and is waiting.
  if (!doubt && progress_->request.client == nullptr) doubt = tracked_.MakeUpForStaleSurvey();
  if (!doubt) doubt = ProcessReferences();
  safepoint_.Leave();
  if (!doubt) doubt = tracked_.MakeUpForStaleSurvey();
  if (!doubt) doubt = weak_slots_.ForgetThoseInDeadBlocks(cycle_);
  references_.Finish();
  CallPhaseTestHook();
  doubt ? Cancel(doubt) : Sweep();

  Result result{
      .doubt = doubt, .stats = progress_->stats, .was_too_large = progress_->was_too_large};
  End();
  result.stats.pauses.Add(process_.world.TakePauses());
  // Without tracking, each cycle reads the whole malloc heap.
  result.root_bytes = result.stats.way == MarkingWay::kTracked
                          ? marking_.root_bytes()
                          : process_.malloc_heap.pages().space.used_bytes();
  return result;
}

// Unless the heap is small, tries the ways of marking, best first: tracked, in a snapshot, then
// with the threads stopped.
Doubt CycleRunner::Mark(SnapshotMarking& snapshot) {
  if (progress_->way == MarkingWay::kNone) {
    const Request& request = progress_->request;
    if (const Doubt doubt = request.is_small ? MarkSmall() : Doubt::kNotConverging;
        doubt != Doubt::kNotConverging)
      return doubt;
    progress_->was_too_large = request.is_small;
    const bool track = ShouldTrack(request);
    progress_->way = track ? MarkingWay::kTracked : MarkingWay::kSnapshot;
    cycle_ = heap_.BeginCycle(request.young && track && tracked_.allows_young());
  }
  if (progress_->way == MarkingWay::kTracked) {
    const Doubt doubt = MarkTracked();
    if (doubt != Doubt::kNotConverging && doubt != Doubt::kPinnedPages) return doubt;
    process_.notes.Add(kNotTracked, doubt.why());
    throttle_.EndHurry();
    progress_->way = MarkingWay::kSnapshot;
  }
  tracked_.Close();
  const Stopwatch stopwatch(progress_->stats.mark_time);
  return RunFrozen(process_, {.may_use_snapshot = ShouldSnapshot(),
                              .fallback_note = kNotInSnapshot,
                              .in_snapshot = [&] { return MarkInSnapshot(snapshot); },
                              .while_stopped = [&] { return MarkStopped(); },
                              .may_stop = [&] { return ReachSafepoint(); }});
}

// An earlier attempt may have condemned spans. A new number makes its marks stale.
Doubt CycleRunner::StartOver() {
  sweeper_.KeepAll();
  cycle_ = heap_.BeginCycle(/*young=*/false);
  return marking_.Begin(cycle_, nullptr, nullptr);
}

Doubt CycleRunner::MarkInSnapshot(SnapshotMarking& snapshot) {
  progress_->stats.way = MarkingWay::kSnapshot;
  if (Doubt doubt = StartOver()) return doubt;
  Doubt doubt = snapshot.Mark(cycle_, [&] {
    indirect_.AskForRoots();
    Condemn();
    safepoint_.Leave();
  });
  CallPhaseTestHook();
  if (!doubt)
    doubt =
        references_.CloseLog([&](const Vector<uintptr_t>& got) { return snapshot.MarkFrom(got); });
  snapshot.End(doubt);
  if (doubt == Doubt::kNoHeadroom || doubt == Doubt::kCannotClone)
    progress_->way = MarkingWay::kStopped;
  weakly_kept_bytes_ = snapshot.weakly_kept_bytes();
  snapshots_keeping_ = weakly_kept_bytes_ != 0 ? snapshots_keeping_ + 1 : 0;
  return doubt;
}

// Gives Doubt::kNotConverging if that would take more than about a millisecond.
Doubt CycleRunner::MarkSmall() {
  const Stopwatch stopwatch(progress_->stats.mark_time);
  // After the first cycle, the last stop's survey will do.
  if (Doubt doubt = process_.roots.map().empty() ? process_.roots.Resurvey() : Doubt())
    return doubt;
  if (process_.roots.has_many_mappings() ||
      process_.malloc_heap.pages().space.used_bytes() > 8 * kMiB)
    return Doubt::kNotConverging;
  tracked_.Close();
  return RunFrozen(process_, {.may_use_snapshot = false,
                              .fallback_note = "",
                              .in_snapshot = [] { return Doubt(); },
                              .while_stopped = [&] { return MarkStopped(Pacer::kSmallWorkBytes); },
                              .may_stop = [&] { return ReachSafepoint(); }});
}

Doubt CycleRunner::MarkStopped(size_t most_bytes) {
  progress_->stats.way = MarkingWay::kStopped;
  if (Doubt doubt = StartOver()) return doubt;
  indirect_.AskForRoots();
  Doubt doubt = MarkFromAllRoots(process_, marking_, indirect_, verifier_, most_bytes);
  if (!doubt) {
    Condemn();
    doubt = ClearWeakSlots();
  }
  if (doubt || !ClientHasFinalizers()) safepoint_.Leave();
  return doubt;
}

// Fixes which blocks this cycle may reclaim, in the stop that ends marking or takes the snapshot.
// Blocks allocated later are safe, and no reference can revive a block that is found dead.
void CycleRunner::Condemn() {
  heap_.Condemn(cycle_, progress_->stats.way == MarkingWay::kSnapshot);
  references_.CloseGate(cycle_, progress_->stats.way);
}

// In the stop that ends marking. Whether a long slot lasts depends on the finalizers, so one with
// an unmarked target has those found in the stop too.
Doubt CycleRunner::ClearWeakSlots() {
  weakly_kept_bytes_ = snapshots_keeping_ = 0;
  bool any_long = false;
  const size_t slots = weak_slots_.size();
  if (Doubt doubt = weak_slots_.Clear(cycle_, /*long_ones=*/false)) return doubt;
  weak_slots_churn_ = (slots - weak_slots_.size()) * kHeapBytesPerChurningSlot > heap_.used_bytes();
  if (Doubt doubt = weak_slots_.ForEachDeadTarget(cycle_, /*only_long=*/true,
                                                  [&](uintptr_t) { any_long = true; }))
    return doubt;
  if (!any_long) return {};
  if (Doubt doubt = ProcessReferences()) return doubt;
  return weak_slots_.Clear(cycle_, /*long_ones=*/true);
}

// A snapshot clears no weak slot, and makes none of a client's finalizers due. So a cycle stops the
// threads instead if it is awaited, if slots churn, if those keep a sixteenth of the heap, or if
// they have kept anything for three cycles.
bool CycleRunner::ShouldSnapshot() const {
  const bool is_overdue = progress_->request.is_awaited || weak_slots_churn_ ||
                          weakly_kept_bytes_ > heap_.used_bytes() / 16 || snapshots_keeping_ >= 3;
  return options_.best_way != MarkingWay::kStopped && progress_->way == MarkingWay::kSnapshot &&
         !(is_overdue && (!weak_slots_.empty() || ClientHasFinalizers()));
}

bool CycleRunner::ShouldTrack(const Request& request) {
  if (options_.best_way != MarkingWay::kTracked || !request.may_track) return false;
  if (untracked_cycles_left_ > 0) {
    --untracked_cycles_left_;
    return false;
  }
  const Doubt doubt = tracked_.Open();
  if (doubt) process_.notes.Add(kNotTracked, doubt.why());
  return !doubt;
}

Doubt CycleRunner::MarkTracked() {
  Stats& stats = progress_->stats;
  stats.way = MarkingWay::kTracked;
  const auto may_stop = [&] { return ReachSafepoint(); };
  const auto in_final_stop = [&](bool finished) {
    if (finished) {
      Condemn();
      if (tracked_.is_survey_stale() && progress_->request.client == nullptr)
        references_.HoldGate();
      if (verifier_ != nullptr) verifier_->Check(cycle_, &tracked_.cards(), indirect_.named());
      progress_->doubt_in_stop = ClearWeakSlots();
    }
    if (!finished || !ClientHasFinalizers()) safepoint_.Leave();
  };
  const TrackedMarking::Settings settings{progress_->request.expect_survivors,
                                          progress_->request.client != nullptr, verifier_, may_stop,
                                          in_final_stop};
  Doubt doubt = std::exchange(progress_->has_started_tracking, true)
                    ? Doubt()
                    : tracked_.Start(cycle_, settings, stats);
  if (!doubt) doubt = tracked_.Finish(settings, stats);
  if (doubt == Doubt::kNoSafepoint) return doubt;

  const bool converged = doubt != Doubt::kNotConverging;
  untracked_cycles_left_ = converged ? 0 : untracked_backoff_ - 2;
  untracked_backoff_ = converged ? 2 : std::min(2 * untracked_backoff_, 64);
  return doubt ? doubt : progress_->doubt_in_stop;
}

Doubt CycleRunner::ProcessReferences() {
  if (std::exchange(progress_->has_processed_references, true)) return {};
  const Stopwatch stopwatch(progress_->stats.references_time);
  return references_.Process(marking_, process_.world.CoresForCycles(), progress_->stats);
}

void CycleRunner::Sweep() {
  Stats& stats = progress_->stats;
  const Stopwatch stopwatch(stats.sweep_time);
  sweeper_.Sweep(cycle_, process_.roots.map(), options_.observer, process_.world.CoresForCycles(),
                 stats);
  ++(cycle_.young ? stats.young_cycles : stats.full_cycles);
}

void CycleRunner::Cancel(Doubt doubt) {
  process_.notes.Add(kCancelled, doubt.why());
  marking_.Cancel(doubt);
  tracked_.Close();
  sweeper_.KeepAll();
  ++progress_->stats.cancelled_cycles;
}

void CycleRunner::End() {
  progress_.reset();
  heap_.EndCycle();
}

void CycleRunner::AbandonIfSuspended() {
  if (!is_suspended()) return;
  tracked_.Close();
  UndoInterruptedCycle();
}

void CycleRunner::UndoInterruptedCycle() {
  safepoint_.Leave();
  references_.Finish();
  sweeper_.KeepAll();
  End();
}

}  // namespace tidemark
