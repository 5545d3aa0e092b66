#include "profiler/examination.h"

#include "host/frozen_work.h"
#include "host/proc/limits.h"
#include "host/snapshot.h"

namespace tidemark {

namespace {

constexpr size_t kLargeProcessBytes = 64 * kMiB;

}  // namespace

Doubt Examination::Run(Fingerprint lost_before) {
  // Without trailers there are no losses to look for.
  if (!tools_.heaps().has_trailers) return RunBesideHost(lost_before);
  if (wishes_.setting == Setting::kBySize &&
      Limits(process_.proc.root).ResidentBytes() >= kLargeProcessBytes) {
    // A check that the program makes itself must not leave any block to a later scan.
    tools_.heaps().sites.NoteSurvey(!wishes_.check_suppressions);
    const Doubt doubt = RunBesideHost(lost_before);
    tools_.heaps().sites.NoteSurvey(false);
    if (doubt != Doubt::kNoHeadroom || has_census) return doubt;
  }
  const Doubt doubt = Freeze(/*takes_census=*/true, [&] { return RunAllFrozen(); });
  has_census = !doubt;
  return doubt;
}

Doubt Examination::RunBesideHost(Fingerprint lost_before) {
  // The stop is only for the registers and the ends of the stacks.
  Doubt doubt = process_.StopAndSurvey();
  if (!doubt) {
    doubt = process_.roots.ListRanges(Roots::Purpose::kLeakScan);
    process_.Resume();
  }
  pauses.Add(process_.world.TakePauses());
  if (doubt) return doubt;
  process_.world.LeaveBusyCores();

  const Heaps heaps = tools_.heaps();
  HeapGraph graph(heaps, &tools_.interlude);
  if ((doubt = graph.Index())) return doubt;
  if (Limits(process_.proc.root).HeadroomBytes() <
      2 * sizeof(Label) * graph.block_count() + 8 * kMiB)
    return Doubt::kNoHeadroom;
  Survey survey(graph, tools_.mappings, &tools_.workers, census.roots);
  if ((doubt = survey.Run())) return doubt;
  graph.StopReading();
  // With a new index, since the host may have replaced many spans during the survey.
  if (HeapGraph latest(heaps, &tools_.interlude);
      (doubt = latest.Index()) || (doubt = census.Take(latest, &survey)))
    return doubt;
  has_census = true;

  const bool has_more_to_do =
      lost_before.blocks != 0 && (wishes_.reclaim || wishes_.check_suppressions);
  if (!heaps.has_trailers || (!has_more_to_do && census.totals.unreached.Matches(
                                                     lost_before, heaps.sites.stamp().survey())))
    return {};
  huge_pages_.Note(process_.malloc_heap.pages().space.extent());
  return Freeze(/*takes_census=*/false, [&] {
    HeapGraph frozen(tools_.heaps(), nullptr);
    if (Doubt failure = IndexFrozen(frozen)) return failure;
    return FindLosses(frozen, survey);
  });
}

Doubt Examination::IndexFrozen(HeapGraph& graph) {
  if (Doubt doubt = process_.roots.ListRanges(Roots::Purpose::kLeakScan)) return doubt;
  return graph.Index();
}

Doubt Examination::RunAllFrozen() {
  HeapGraph graph(tools_.heaps(), nullptr);
  if (Doubt doubt = IndexFrozen(graph)) return doubt;
  Survey survey(graph, tools_.mappings, process_.proc.in_snapshot ? nullptr : &tools_.workers,
                census.roots);
  if (Doubt doubt = survey.Run()) return doubt;
  if (Doubt doubt = census.Take(graph, &survey)) return doubt;
  return FindLosses(graph, survey);
}

// A survey passes over managed leaves. And nothing is freed on its word alone.
Doubt Examination::FindLosses(HeapGraph& frozen, const Survey& survey) {
  const bool in_snapshot = process_.proc.in_snapshot, is_fresh = &frozen == &survey.graph();
  LeakScan scan(frozen, survey,
                {.trusts_survey = is_fresh && tools_.heaps().managed == nullptr && !wishes_.reclaim,
                 .discards = in_snapshot && !is_fresh},
                losses);
  if (Doubt doubt = scan.FindLosses()) return doubt;
  if ((wishes_.reclaim || wishes_.check_suppressions) && in_snapshot)
    tools_.suppressions.AskAboutNewSites(losses);
  return scan.DecideChanges(
      [&](SiteId site) { return wishes_.reclaim && tools_.reclaim_policy.Allows(site); });
}

template <typename Visit>
void Examination::ForEachResult(bool with_census, Visit visit) {
  if (with_census) census.AllParts(visit);
  visit(losses.lost);
  losses.AllVectors(visit);
}

Doubt Examination::Freeze(bool takes_census, absl::FunctionRef<Doubt()> work) {
  const auto in_stop = [&] { hiding_sites = tools_.heaps().sites.hiding_sites(); };
  const auto in_copy = [&](Channel& channel) {
    const Doubt doubt = work();
    if (!channel.Send(doubt) || doubt) return;
    ForEachResult(takes_census, [&](const auto& part) { return channel.Send(part); });
    tools_.suppressions.Send(channel);
    tools_.reclaim_policy.Send(channel);
  };
  const auto in_snapshot = [&]() -> Doubt {
    Snapshot snapshot(process_);
    if (Doubt doubt = snapshot.Take(in_stop, in_copy)) return doubt;
    if (Doubt doubt = snapshot.AwaitDoubt()) return doubt;
    Channel& channel = snapshot.channel();
    ForEachResult(takes_census, [&](auto& part) { return channel.Receive(part); });
    tools_.suppressions.Receive(channel);
    tools_.reclaim_policy.Receive(channel);
    return snapshot.Failure();
  };
  const auto while_stopped = [&] {
    // A snapshot may have sent part of a result before it had to be ended.
    ForEachResult(takes_census, [](auto& part) {
      if constexpr (requires { part.Clear(); }) {
        part.Clear();
      } else {
        part = {};
      }
      return true;
    });
    in_stop();
    return work();
  };
  const Doubt doubt =
      RunFrozen(process_, {.may_use_snapshot = wishes_.setting != Setting::kStop,
                           .is_worth_a_stop = wishes_.is_awaited,
                           .fallback_note = "A leak scan ran with the threads stopped",
                           .in_snapshot = in_snapshot,
                           .while_stopped = while_stopped});
  pauses.Add(process_.world.TakePauses());
  has_losses = !doubt;
  return doubt;
}

}  // namespace tidemark
