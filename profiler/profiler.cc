#include "profiler/profiler.h"

#include <algorithm>
#include <ctime>
#include <memory>

#include "host/proc/limits.h"
#include "profiler/report/report_file.h"
#include "profiler/report/report_writer.h"

namespace tidemark {

using enum ReportStore::Occasion;

Profiler::State::State(Profiler& owner)
    : ledger(owner.process_.metadata),
      memory(owner.process_.metadata),
      peak_watch(owner.process_.malloc_heap.pages()),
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
  Run([&] {
    if (process_.has_own_descriptors && learner.Start()) stacks_.UseLearner(learner);
  });
}

void Profiler::ResetAfterFork(int64_t first_scan_not_before) {
  std::construct_at(&state_, *this);
  state_.next_scan_at = std::max(state_.next_scan_at, first_scan_not_before);
  state_.quiet_until = first_scan_not_before;
  state_.is_forked = true;
}

void Profiler::OnStart() {
  state_.impatient.set(0);
  // Start the workers now: creating a thread takes locks that a host thread might hold later, while
  // it waits for a scan. A server may have a thousand children, so those get fewer.
  if (options_.scan)
    state_.workers.Start(
        std::min(process_.world.cores(), state_.is_forked ? 2 : Survey::kMaxWorkers));
  if (options_.scan && !(process_.has_own_descriptors && state_.socket.Open())) {
    process_.notes.Add("`tidemark scan` cannot reach this process",
                       "its socket could not be opened");
  }
}

// The socket's thread may be waiting for the service thread, which therefore cannot join it.
void Profiler::BeforeStop() {
  state_.impatient.add(1);
  Run([&] { state_.socket.Interrupt(); });
  state_.socket.Join();
}

void Profiler::OnStop() {
  state_.socket.Close();
  state_.workers.Stop();
}

// A doubt is not an error in these: the report explains it.
int Profiler::Report(const char* path) {
  int error = EAGAIN;
  Run([&] {
    static_cast<void>(CollectAndScan("report", {.reclaim = true}));
    // Regions have holders even if leaks are off.
    if (!options_.scan && collector_ != nullptr) static_cast<void>(Scan({}));
    error = process_.has_own_descriptors
                ? ReplaceFile(path, [&](const File& file) { return Write(file); })
                : EPERM;
  });
  return error;
}

int Profiler::Finish(Ending ending) {
  int error = EAGAIN;
  state_.impatient.add(1);
  Run([&] {
    state_.impatient.set(std::max(0, state_.impatient.get() - 1));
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
    static_cast<void>(CollectAndScan(
        "exit", {.setting = ending == Ending::kSignal ? Examination::Setting::kSnapshot
                                                      : Examination::Setting::kStop}));
    state_.ending = ending;
    state_.next_scan_at = kNever;
    error = Save(ending == Ending::kExec ? kBeforeExec : kEnding);
  });
  return error;
}

void Profiler::Resume() {
  Run([&] {
    if (!state_.ending || state_.ending == Ending::kExit) return;
    state_.ending.reset();
    store_->Retract();
    if (options_.scan) state_.next_scan_at = os::Now() + options_.interval;
  });
}

bool Profiler::FindsLeaks() {
  bool found = false;
  Run([&] {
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
  Run([&] {
    error = CollectAndScan("report", {.reclaim = true}).why();
    if (error == nullptr && Write(report) != 0) error = "there is no room for a report";
    if (!state_.ending) Save(kRunning);
  });
  return error;
}

int64_t Profiler::OnWake() {
  const int64_t next_look = WatchPeak(), start = os::Now();
  if (start < state_.next_scan_at) return std::min(next_look, state_.next_scan_at);
  if (state_.impatient.get() != 0) return start + kMillisecond;
  if (Scan({.reclaim = true}) == Doubt::kAbandoned) return 0;
  if (Save(kRunning) != 0)
    process_.notes.Add("A report was skipped", "its file could not be written");
  // Spend at most half of the time scanning: after a 40 s scan, the next starts at least 40 s
  // later.
  state_.next_scan_at = start + std::max(options_.interval, 2 * (os::Now() - start));
  return 0;
}

// Takes a census if one is due. Returns when to call it again.
int64_t Profiler::WatchPeak() {
  // A process that is killed for its size should leave a report of its peak. A smaller one is
  // spared the writing.
  constexpr size_t kLeastSavedBytes = 64 * kMiB;
  if (!options_.scan || state_.ending || !process_.has_own_descriptors) return kNever;
  const int64_t start = os::Now();
  if (start < state_.quiet_until) return state_.quiet_until;
  PeakWatch& watch = state_.peak_watch;
  const auto resident = [&] { return Limits(process_.proc.root).ResidentBytes(); };
  if (watch.IsDue(start, resident)) {
    watch.BeforeCensus(start);
    const auto pause = [&] { return Interlude(/*watches_peak=*/false); };
    const HeapGraph::Interlude interlude = pause;
    HeapGraph graph({process_, nullptr, stacks_.sites(), true}, &interlude);
    Census census(process_.metadata);
    if (!graph.Index() && !census.Take(graph, nullptr) && state_.memory.RecordPeak(census, start) &&
        census.totals.blocks.resident_bytes >= kLeastSavedBytes)
      state_.save_peak_at = state_.may_save_peak_at;
    watch.AfterCensus(census.totals.blocks, resident(), os::Now());
  }
  if (const int64_t now = os::Now(); now >= state_.save_peak_at) {
    Save(kRunning);
    state_.may_save_peak_at = now + 5 * (os::Now() - now);
  }
  return std::min(watch.next_look(), state_.save_peak_at);
}

bool Profiler::Interlude(bool watches_peak) {
  thread_.ServeOthers(*this);
  if (watches_peak) WatchPeak();
  return state_.impatient.get() == 0;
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
  wishes.is_awaited = thread_.runs_task();
  process_.Prepare(wishes.is_awaited);
  wishes.reclaim = wishes.reclaim && options_.reclaim && state_.reclaim_policy.AllowsAny();

  const auto interlude = [&] { return Interlude(/*watches_peak=*/true) || wishes.is_awaited; };
  const auto find_heaps = [&] { return heaps(); };
  Examination examination({find_heaps, stacks_.mappings(), state_.workers, state_.suppressions,
                           state_.reclaim_policy, interlude},
                          wishes);
  const Doubt doubt = examination.Run(state_.ledger.lost);
  if (doubt == Doubt::kAbandoned) return doubt;
  if (options_.scan) state_.last_doubt = doubt;
  if (doubt) process_.notes.Add("A leak scan was skipped", doubt.why());
  if (state_.suppressions.TakeFailure()) {
    process_.notes.Add(
        wishes.reclaim ? "New sites were not reclaimed from" : "A leak check counted all new sites",
        "the `tidemark` command could not check them against the suppressions");
  }
  state_.reclaim_policy.AddNotes();

  if (examination.has_census)
    Record(examination, start, wishes.setting != Examination::Setting::kBySize);
  if (!doubt && options_.scan) {
    uint64_t live_bytes = 0;
    for (const Usage& site : state_.memory.live) live_bytes += site.bytes;
    state_.ledger.EndScan(start, examination.pauses.longest, os::Now(), live_bytes);
  }
  examination.CleanUp();
  return doubt;
}

void Profiler::Record(Examination& examination, int64_t started_at, bool is_last) {
  Ledger& ledger = state_.ledger;
  MemoryProfile& memory = state_.memory;
  if (examination.has_losses) ledger.RecordLosses(examination.losses, started_at);
  memory.RecordScan(examination.census, ledger, started_at);
  // A short life is spared the cost of a history, and measured only if it writes a report.
  if (!is_last || !memory.history.times().empty()) {
    memory.CompleteSplit(heaps(), stacks_.mappings());
    memory.ExtendHistory(stacks_.sites(), started_at - ledger.started_at, is_last);
    stacks_.ForgetTraces();
  }
  if (examination.has_losses) {
    suspects_.Apply(examination.losses, examination.hiding_sites,
                    MemoryReader(process_.proc.memory),
                    [&](const Page& page, Range block, Trailer trailer) {
                      process_.registry.OnFreed(block);
                      ledger.RecordReclaimedLoss(page, block, trailer, started_at);
                    });
  }
  TakeReclaimLog();
}

Heaps Profiler::heaps() const {
  Collector* collector = collector_;
  return {process_, collector != nullptr ? &collector->heap() : nullptr, stacks_.sites(),
          options_.scan};
}

bool Profiler::HasFindings() const {
  const History& history = state_.memory.history;
  return state_.last_doubt || other_malloc_.get() || state_.ledger.HasOwnLosses(stacks_.sites()) ||
         std::ranges::any_of(history.sites(), [&](const History::OfSite& site) {
           return history.GrowthOf(site).has_value();
         });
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
  state_.memory.CompleteSplit(heaps(), stacks_.mappings());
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
  return WriteReport(file, {process_, heaps().managed, stacks_, state_.ledger, state_.memory,
                            collector != nullptr ? collector->stats() : Stats{}, heading});
}

int Profiler::Save(ReportStore::Occasion occasion) {
  if (!process_.has_own_descriptors) return EPERM;
  state_.save_peak_at = kNever;
  return store_->Save(occasion, HasFindings(), [&](const File& file) { return Write(file); });
}

}  // namespace tidemark
