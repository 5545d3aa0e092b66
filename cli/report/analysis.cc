#include "cli/report/analysis.h"

#include <algorithm>
#include <set>
#include <utility>

#include "cli/memory/memory_namer.h"
#include "cli/report/forks.h"
#include "cli/report/pace.h"
#include "cli/report/page_shares.h"
#include "cli/report/stack_namer.h"
#include "cli/terminal.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

// Totals are sums over sites, so leaks that the report gives no site for get one without a stack.
void AddSiteForUnexplainedLeaks(Report& report) {
  Tally rest = report.leaked;
  for (const Report::Site& site : report.sites) rest -= site.leaked;
  if (!rest.empty()) report.sites.emplace_back().leaked = rest;
}

// Without a memory profile, most of a report's sites need no name, nor their modules opening.
std::vector<bool> SitesToName(const Report& report) {
  std::vector<bool> needed;
  needed.reserve(report.sites.size());
  for (const Report::Site& site : report.sites) {
    needed.push_back(report.memory || site.hides_pointers ||
                     !(site.leaked + site.reclaimed).empty());
  }
  for (const Report::Structure& structure : report.structures) {
    needed[structure.site] = true;
    for (const Report::Member& member : structure.members) needed[member.site] = true;
  }
  for (const Page& page : report.pages) {
    for (const Page::Share& share : page.shares) needed[share.site] = true;
  }
  for (const Report::Growth& growth : report.growing) {
    needed[growth.site] = true;
    for (size_t site : growth.path) needed[site] = true;
    if (!growth.roots) continue;
    needed[growth.roots->first.site.value_or(growth.site)] = true;
    needed[growth.roots->last.site.value_or(growth.site)] = true;
  }
  return needed;
}

// Inherited blocks are a site's oldest, so they are the first to have been reclaimed.
Losses WithoutDuplicates(const Contribution::Loss& loss) {
  Losses rest = loss;
  rest.reclaimed -= loss.duplicate;
  rest.leaked -= loss.duplicate - loss.reclaimed;
  return rest;
}

void Accumulate(uint64_t& total, uint64_t more) { total = Plus(total, more); }

void AddCycles(Cycles& total, const Cycles& more) {
  Accumulate(total.young, more.young);
  Accumulate(total.full, more.full);
  Accumulate(total.cancelled, more.cancelled);
  total.pause_max_us = std::max(total.pause_max_us, more.pause_max_us);
  if (more.marking != "none") {
    total.marking =
        total.marking == "none" || total.marking == more.marking ? more.marking : "mixed";
  }
  total.pause_histogram.resize(std::max(total.pause_histogram.size(), more.pause_histogram.size()));
  for (size_t i = 0; i < more.pause_histogram.size(); ++i) {
    Accumulate(total.pause_histogram[i], more.pause_histogram[i]);
  }
  for (const auto& [phase, time] : more.phase_us) Accumulate(total.phase_us[phase], time);
}

}  // namespace

void Analysis::Add(Report report) {
  AddSiteForUnexplainedLeaks(report);
  Suppressions& own_suppressions = SuppressionsIn(report);
  StackNamer namer(symbolizer_, report);
  Progress progress("Naming sites");
  if (findings_.sites.empty()) findings_.sites.reserve(report.sites.size());
  std::vector<size_t> merged;  // From positions in the report to positions in the findings.
  std::vector<PatternId> patterns;
  const std::vector<bool> needed = SitesToName(report);
  for (const Report::Site& site : report.sites) {
    progress.Update(merged.size(), report.sites.size());
    if (!needed[merged.size()]) {
      patterns.push_back(kNoPattern);
      merged.push_back(SIZE_MAX);
      continue;
    }
    Stack stack = namer.Name(site);
    std::optional<std::string> pattern = suppressions_.Match(stack, site.allocator);
    if (!pattern) pattern = own_suppressions.Match(stack, site.allocator);
    patterns.push_back(IdOfPattern(pattern));
    merged.push_back(AddSite(site, std::move(stack)));
    findings_.sites[merged.back()].hides_pointers |= site.hides_pointers && !pattern;
  }
  contributions_.emplace_back(report, merged, patterns);
  AddProcess(report.process);
  AddMemory(report, merged, patterns);
  AddStatistics(report);
}

Suppressions& Analysis::SuppressionsIn(const Report& report) {
  const auto [known, is_new] = report_suppressions_.try_emplace(report.suppressions);
  if (is_new) {
    known->second = Suppressions::ParseSkippingBadLines(
        "__lsan_default_suppressions of " + report.process.executable, report.suppressions,
        findings_.notes);
  }
  return known->second;
}

PatternId Analysis::IdOfPattern(const std::optional<std::string>& pattern) {
  if (!pattern) return kNoPattern;
  const auto [known, is_new] = pattern_ids_.try_emplace(*pattern, patterns_.size());
  if (is_new) patterns_.push_back(*pattern);
  return known->second;
}

size_t Analysis::AddSite(const Report::Site& site, Stack stack) {
  const size_t position = site_positions_.FindOrAdd(stack, findings_.sites.size());
  if (position == findings_.sites.size()) {
    Site& added = findings_.sites.emplace_back();
    added.own_position = stack.empty() ? 0 : FindOwnFrame(stack);
    added.stack = std::move(stack);
    added.allocator = site.allocator;
  }
  Site& total = findings_.sites[position];
  total.cut |= site.cut;
  if (total.allocator != site.allocator) total.allocator = Allocator::kUnknown;
  return position;
}

void Analysis::AddMemory(const Report& report, const std::vector<size_t>& merged,
                         const std::vector<PatternId>& patterns) {
  const MemoryNamer namer(symbolizer_, report, merged, findings_.sites);
  Findings::JudgedProcess& process = findings_.processes.back();
  if (report.memory) {
    process.history = namer.NameHistory(*report.memory);
    process.memory = namer.NameProfile(*report.memory, process.history);
  }
  for (const Report::Growth& growth : report.growing) {
    if (patterns[growth.site] != kNoPattern) continue;
    std::vector<size_t> path = growth.path;
    for (size_t& site : path) site = merged[site];
    growths_.emplace_back(
        findings_.processes.size() - 1,
        Findings::Growth{merged[growth.site], growth.tally, growth.bytes_per_second,
                         namer.NameHolder(growth.roots), std::move(path), growth.stopped_ms});
  }
}

void Analysis::AddProcess(const Process& process) {
  findings_.processes.push_back({process, false, {}});
  const auto [known, is_new] =
      report_names_.emplace(std::pair(process.pid, process.started_unix_ms), process.report_name);
  if (is_new) return;
  findings_.notes.push_back(Printable(known->second + " and " + process.report_name) +
                            " are of the same process, so what both hold is counted twice. Compare "
                            "them with --base.");
}

void Analysis::AddStatistics(const Report& report) {
  Tally garbage = report.reclaimed;
  for (const Report::Site& site : report.sites) garbage -= site.reclaimed;
  findings_.garbage += garbage;
  Accumulate(findings_.released_pages, report.released_pages);
  AddCycles(findings_.cycles, report.cycles);
  findings_.regions.insert(findings_.regions.end(), report.regions.begin(), report.regions.end());
  for (const auto& [strength, counts] : report.references) {
    ReferenceCounts& total = findings_.references[strength];
    Accumulate(total.encountered, counts.encountered);
    Accumulate(total.discovered, counts.discovered);
    Accumulate(total.cleared, counts.cleared);
  }
  findings_.notes.insert(findings_.notes.end(), report.notes.begin(), report.notes.end());
}

void Analysis::CountLosses(Findings::JudgedProcess& process, Contribution& contribution,
                           uint64_t now_unix_ms) {
  struct Change {
    Losses reported, counted;
  };
  PositionIndex<size_t> on_pages;  // The sites that the pages name.
  for (const Page& page : contribution.pages) {
    for (const Page::Share& share : page.shares) on_pages.FindOrAdd(share.site, on_pages.size());
  }
  std::vector<Change> changes(on_pages.size());
  for (const Contribution::Loss& loss : contribution.losses) {
    Losses counted = WithoutDuplicates(loss);
    if (loss.pattern != kNoPattern && !counted.lost().empty()) {
      findings_.suppressed[patterns_[loss.pattern]] += std::exchange(counted, {}).lost();
    }
    if (const std::optional<size_t> position = on_pages.Find(loss.site)) {
      changes[*position].reported.Add(loss);
      changes[*position].counted.Add(counted);
    }
    if (counted.lost().empty()) continue;
    if (counted.bytes_per_second > 0 && now_unix_ms > loss.quiet_after_unix_ms) {
      counted.bytes_per_second = 0;
      counted.went_quiet = true;
    }
    Site& site = findings_.sites[loss.site];
    site.Add(counted);
    if (site.pids.empty() || site.pids.back() != process.pid) site.pids.push_back(process.pid);
    process.leaked += counted.leaked;
  }
  for (Page& page : contribution.pages) {
    ReduceShares(page, [&](const Page::Share& share) {
      const Change& change = changes[on_pages.Find(share.site).value()];
      return ScaleShare(share, change.reported, change.counted);
    });
    findings_.pages.push_back(std::move(page));
  }
}

void Analysis::CountLinks(const Contribution& contribution) {
  for (const Contribution::Link& link : contribution.links) {
    const Tally counted = link.tally - link.duplicate;
    if (counted.empty()) continue;
    Findings::Structure& total = findings_.structures[link.head];
    total.cycle |= link.cycle;
    (link.member == Contribution::Link::kHeads ? total.heads : total.members[link.member]) +=
        counted;
  }
}

void Analysis::CountGrowth(uint64_t now_unix_ms) {
  std::vector<Findings::Growth>& growing = findings_.growing;
  std::map<std::pair<size_t, std::string>, size_t> positions;  // By site and root.
  for (auto& [process, growth] : growths_) {
    if (IsStale(findings_.processes[process], now_unix_ms)) growth.bytes_per_second = 0;
    const auto [known, is_new] =
        positions.try_emplace({growth.site, growth.holder.LabelWithField()}, growing.size());
    if (is_new) {
      growing.push_back(std::move(growth));
    } else {
      growing[known->second].Add(growth);
    }
  }
  std::stable_sort(growing.begin(), growing.end(), Findings::Growth::Precedes);
}

void Analysis::CountMemory() {
  std::vector<const MemoryProfile*> profiles;
  for (const Findings::JudgedProcess& process : findings_.processes) {
    if (process.memory) profiles.push_back(&*process.memory);
  }
  if (!profiles.empty()) findings_.memory = SumOfProfiles(profiles);
}

Findings Analysis::Finish() && {
  site_positions_ = StackIndex();  // Makes room for the groups.
  MarkForkDuplicates(findings_.processes, contributions_);
  uint64_t now_unix_ms = 0;
  for (const Process& process : findings_.processes) {
    now_unix_ms = std::max(now_unix_ms, WrittenUnixMs(process));
  }
  for (size_t i = 0; i < contributions_.size(); ++i) {
    Findings::JudgedProcess& process = findings_.processes[i];
    process.running = !process.exited && !IsStale(process, now_unix_ms);
    Contribution contribution = std::move(contributions_[i]);
    CountLosses(process, contribution, now_unix_ms);
    CountLinks(contribution);
  }
  CountGrowth(now_unix_ms);
  CountMemory();

  std::vector<std::string>& notes = findings_.notes;
  notes.insert(notes.end(), symbolizer_.notes().begin(), symbolizer_.notes().end());
  std::set<std::string> seen;
  std::erase_if(notes, [&](const std::string& note) { return !seen.insert(note).second; });
  findings_.Conclude();
  return std::move(findings_);
}

}  // namespace tidemark::cli
