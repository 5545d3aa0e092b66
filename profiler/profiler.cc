#include "profiler/profiler.h"

#include <algorithm>
#include <ctime>
#include <memory>

#include "host/frozen_work.h"
#include "profiler/report/report_file.h"
#include "profiler/report/report_writer.h"
#include "profiler/scan/leak_scan.h"

namespace tidemark {

using enum ReportStore::Occasion;

Profiler::State::State(Profiler& owner)
    : ledger(owner.process_.metadata),
      suppressions(owner.process_.metadata, owner.stacks_, owner.options_.suppressions,
                   owner.options_.default_suppressions),
      reclaim_policy(owner.process_, owner.stacks_, owner.hidden_pointers_, suppressions),
      socket(owner) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  started_unix_ms = (now.tv_sec * kSecond + now.tv_nsec) / kMillisecond;
  if (owner.options_.scan) next_scan_at = os::Now() + owner.options_.interval;
}

Profiler::Profiler(ServiceThread& thread, const std::atomic<Collector*>& collector, Stacks& stacks,
                   ReportStore* store, const ProfilerOptions& options)
    : thread_(thread),
      process_(thread.process()),
      collector_(collector),
      stacks_(stacks),
      store_(store),
      options_(options),
      suspects_(process_.malloc_heap, stacks.sites()) {}

void Profiler::UseLearner(RuleLearner& learner) {
  if (stacks_.unwinds()) return;
  thread_.Run([&] {
    if (process_.has_own_descriptors && learner.Start()) stacks_.UseLearner(learner);
  });
}

void Profiler::ResetAfterFork(int64_t first_scan_not_before) {
  std::construct_at(&state_, *this);
  state_.next_scan_at = std::max(state_.next_scan_at, first_scan_not_before);
}

void Profiler::OnStart() {
  if (options_.scan && !(process_.has_own_descriptors && state_.socket.Open())) {
    process_.notes.Add("`tidemark scan` cannot reach this process",
                       "its socket could not be opened");
  }
}

// The socket's thread may be waiting for the service thread, which therefore cannot join it.
void Profiler::BeforeStop() {
  thread_.Run([&] { state_.socket.Interrupt(); });
  state_.socket.Join();
}

void Profiler::OnStop() { state_.socket.Close(); }

// A doubt is not an error in these: the report explains it.
int Profiler::Report(const char* path) {
  int error = EAGAIN;
  thread_.Run([&] {
    static_cast<void>(CollectAndScan("report", {.reclaim = true}));
    error = process_.has_own_descriptors
                ? ReplaceFile(path, [&](const File& file) { return Write(file); })
                : EPERM;
  });
  return error;
}

int Profiler::Finish(Ending ending) {
  int error = EAGAIN;
  thread_.Run([&] {
    error = 0;
    if (state_.ending == Ending::kExit) {
      // The report stands, but the next program must not overwrite it.
      if (ending == Ending::kExec) error = Save(kBeforeExec);
      return;
    }
    if (state_.ending) store_->Retract();
    // Nobody minds a pause at the end, and a snapshot would double the cost of a short life. But a
    // program that kills itself may have damaged its memory, and only a snapshot can crash
    // unnoticed.
    static_cast<void>(CollectAndScan("exit", {.in_snapshot = ending == Ending::kSignal}));
    state_.ending = ending;
    state_.next_scan_at = kNever;
    error = Save(ending == Ending::kExec ? kBeforeExec : kEnding);
  });
  return error;
}

void Profiler::Resume() {
  thread_.Run([&] {
    if (!state_.ending || state_.ending == Ending::kExit) return;
    state_.ending.reset();
    store_->Retract();
    if (options_.scan) state_.next_scan_at = os::Now() + options_.interval;
  });
}

bool Profiler::FindsLeaks() {
  bool found = false;
  thread_.Run([&] {
    if (CollectAndScan("report", {.check_suppressions = true})) return;
    found = std::ranges::any_of(state_.ledger.sites, [&](const auto& site) {
      return site.leaked.blocks != 0 && !stacks_.sites().HidesPointers(site.id) &&
             !state_.suppressions.IsSuppressed(site.id);
    });
    if (!state_.ending) Save(kRunning);
  });
  return found;
}

const char* Profiler::ScanInto(const File& report) {
  const char* error = "the process has no service thread just now";
  thread_.Run([&] {
    error = CollectAndScan("report", {.reclaim = true}).why();
    if (error == nullptr && Write(report) != 0) error = "there is no room for a report";
    if (!state_.ending) Save(kRunning);
  });
  return error;
}

int64_t Profiler::OnWake() {
  const int64_t start = os::Now();
  if (start < state_.next_scan_at) return state_.next_scan_at;
  static_cast<void>(Scan({.reclaim = true}));
  if (Save(kRunning) != 0)
    process_.notes.Add("A report was skipped", "its file could not be written");
  // Spend at most half of the time scanning: after a 40 s scan, the next starts at least 40 s
  // later.
  const int64_t end = os::Now();
  return state_.next_scan_at = start + std::max(options_.interval, 2 * (end - start));
}

void Profiler::OnReclaim(const ManagedSpan& span, std::span<const uint64_t> dead) {
  size_t blocks = 0;
  for (const uint64_t word : dead) blocks += std::popcount(word);
  const Page& page = *span.span->page;
  state_.ledger.RecordReclaimed(page.memory, page.type, &span.shard->region(),
                                blocks * span.grid.block_bytes);
  const int64_t now = collector_.load()->cycle_started_at();
  for (size_t word = 0; word < dead.size(); ++word) {
    ForEachBit(dead[word], [&](size_t bit) {
      const Range block = span.grid.Block(word * kWordBits + bit);
      const Trailer trailer = Trailer::Read(block, stacks_.sites());
      if (trailer.written && trailer.site != kIgnoredSite)
        state_.ledger.RecordReclaimedLeak(page, block, trailer, now);
    });
  }
}

Doubt Profiler::CollectAndScan(const char* rule, ScanWishes wishes) {
  if (Collector* collector = collector_) collector->CollectHere(rule);
  return options_.scan ? Scan(wishes) : Doubt();
}

Doubt Profiler::Scan(ScanWishes wishes) {
  const int64_t start = os::Now();
  const bool asked = thread_.runs_task();
  process_.Prepare(asked);
  wishes.reclaim = wishes.reclaim && options_.reclaim && state_.reclaim_policy.AllowsAny();

  ScanResult result(process_.metadata);
  size_t hiding_sites = 0;
  const auto in_stop = [&] { hiding_sites = stacks_.sites().hiding_sites(); };
  const Doubt doubt =
      RunFrozen(process_, {.may_use_snapshot = wishes.in_snapshot,
                           .is_worth_a_stop = asked,
                           .fallback_note = "A leak scan ran with the threads stopped",
                           .in_snapshot = [&] { return ScanInSnapshot(result, wishes, in_stop); },
                           .while_stopped =
                               [&] {
                                 // A snapshot may have sent part of a result before it had to be
                                 // ended.
                                 std::destroy_at(&result);
                                 std::construct_at(&result, process_.metadata);
                                 in_stop();
                                 return Examine(result, wishes);
                               }});
  const Pauses pauses = process_.world.TakePauses();
  state_.last_doubt = doubt;
  if (doubt) {
    process_.notes.Add("A leak scan was skipped", doubt.why());
    return doubt;
  }

  if (state_.suppressions.TakeFailure()) {
    process_.notes.Add(
        wishes.reclaim ? "New sites were not reclaimed from" : "A leak check counted all new sites",
        "the `tidemark` command could not check them against the suppressions");
  }
  state_.reclaim_policy.AddNotes();
  Ledger& ledger = state_.ledger;
  ledger.RecordLosses(result, start);
  suspects_.Apply(result, hiding_sites, MemoryReader(process_.proc.memory),
                  [&](const Page& page, Range block, Trailer trailer) {
                    process_.registry.OnFreed(block);
                    ledger.RecordReclaimedLoss(page, block, trailer, start);
                  });
  TakeReclaimLog();
  ledger.EndScan(start, pauses.longest, os::Now());
  return {};
}

Doubt Profiler::ScanInSnapshot(ScanResult& result, ScanWishes wishes,
                               absl::FunctionRef<void()> in_stop) {
  Snapshot snapshot(process_);
  const auto in_copy = [&](Channel& channel) {
    const Doubt doubt = Examine(result, wishes);
    if (!channel.Send(doubt) || doubt) return;
    result.AllVectors([&](const auto& vector) { return channel.Send(vector); });
    state_.suppressions.Send(channel);
    state_.reclaim_policy.Send(channel);
  };
  if (Doubt doubt = snapshot.Take(in_stop, in_copy)) return doubt;
  if (Doubt doubt = snapshot.AwaitDoubt()) return doubt;
  Channel& channel = snapshot.channel();
  result.AllVectors([&](auto& vector) { return channel.Receive(vector); });
  state_.suppressions.Receive(channel);
  state_.reclaim_policy.Receive(channel);
  return snapshot.Failure();
}

Doubt Profiler::Examine(ScanResult& result, ScanWishes wishes) {
  LeakScan scan(process_, managed_heap(), stacks_.sites(), result);
  if (Doubt doubt = scan.FindLosses()) return doubt;
  if ((wishes.reclaim || wishes.check_suppressions) && process_.proc.in_snapshot)
    state_.suppressions.AskAboutNewSites(result);
  return scan.DecideChanges(
      [&](SiteId site) { return wishes.reclaim && state_.reclaim_policy.Allows(site); });
}

const ManagedHeap* Profiler::managed_heap() const {
  Collector* collector = collector_;
  return collector != nullptr ? &collector->heap() : nullptr;
}

void Profiler::TakeReclaimLog() {
  Collector* collector = collector_;
  if (collector == nullptr) return;
  collector->reclaim_log().Take([&](const ReclaimLog::Entry& page) {
    state_.ledger.RecordReclaimed(page.memory, page.type, page.region, page.bytes);
    state_.ledger.reclaimed.Add({page.blocks, page.bytes});
  });
}

int Profiler::Write(const File& file) {
  TakeReclaimLog();
  Text<256> unchecked;
  if (options_.scan && other_malloc_.get()) {
    unchecked.Append("its malloc is not Tidemark's");
  } else if (state_.last_doubt) {
    unchecked.Append("its last scan was skipped, because ", state_.last_doubt.why());
  }
  ReportHeading heading{.leaks = options_.reclaim ? "reclaim"
                                 : options_.scan  ? "report"
                                                  : "off",
                        .first_pid = os::ProcessId(),
                        .started_unix_ms = state_.started_unix_ms,
                        .interval = options_.interval,
                        .skip_children = options_.skip_children,
                        .exited = state_.ending.has_value(),
                        .unchecked = unchecked.view(),
                        .default_suppressions = options_.default_suppressions};
  if (store_ != nullptr) store_->Describe(heading);
  Collector* collector = collector_;
  return WriteReport(file, {process_, managed_heap(), stacks_, state_.ledger,
                            collector != nullptr ? collector->stats() : Stats{}, heading});
}

int Profiler::Save(ReportStore::Occasion occasion) {
  if (!process_.has_own_descriptors) return EPERM;
  const bool has_findings =
      state_.last_doubt || other_malloc_.get() || state_.ledger.HasOwnFindings(stacks_.sites());
  return store_->Save(occasion, has_findings, [&](const File& file) { return Write(file); });
}

}  // namespace tidemark
