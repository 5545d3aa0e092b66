#include "cli/formats/tables.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <utility>

#include "cli/formats/wording.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

// Adds a row for each of the first entries.
template <typename Entry, typename Describe>
Table WithFirst(Table table, const std::vector<Entry>& entries, const View& view, const char* noun,
                Describe describe) {
  const auto list = ShortlistOf(entries, {.top = view.top}, [](const Entry&) { return Tally(); });
  for (const Entry* entry : list.shown) table.rows.push_back(describe(*entry));
  table.omitted = DescribeOmitted(list.omitted, noun);
  return table;
}

// Adds a row for each of the largest entries.
template <typename Entry, typename Weigh, typename Describe>
Table WithLargest(Table table, std::vector<Entry> entries, const View& view, const char* noun,
                  Weigh weigh, Describe describe) {
  std::stable_sort(entries.begin(), entries.end(),
                   [&](const Entry& a, const Entry& b) { return weigh(a).Exceeds(weigh(b)); });
  const auto list = ShortlistOf(entries, view, weigh);
  for (const Entry* entry : list.shown) table.rows.push_back(describe(*entry));
  table.omitted = DescribeOmitted(list.omitted, noun);
  return table;
}

Table ShrunkTable(const Findings& findings, const View& view) {
  std::map<size_t, size_t> positions;  // By own frame.
  using Entry = std::pair<const Site*, Tally>;
  std::vector<Entry> entries;
  for (size_t i = 0; findings.base && i < findings.base->shrunk.size(); ++i) {
    const Site& site = findings.base->shrunk[i];
    const auto [known, is_new] = positions.try_emplace(site.own_identity(), entries.size());
    if (is_new) entries.emplace_back(&site, Tally());
    entries[known->second].second += site.lost();
  }
  return WithLargest(
      {"Less than in the base"}, entries, view, "place",
      [](const Entry& entry) { return entry.second; },
      [](const Entry& entry) -> Table::Row {
        return {Amount(entry.second) + " less from " +
                MarkedOrigin(*entry.first, entry.first->cut)};
      });
}

Table HidingTable(const Findings& findings, const View& view) {
  std::map<size_t, const Site*> by_own_frame;
  std::vector<const Site*> sites;
  for (const Site& site : findings.sites) {
    if (site.hides_pointers && by_own_frame.emplace(site.own_identity(), &site).second) {
      sites.push_back(&site);
    }
  }
  return WithFirst(
      {"Sites that hide pointers",
       "Not counted or reclaimed: the program freed blocks that a scan had called lost."},
      sites, view, "place",
      [](const Site* site) -> Table::Row { return {MarkedOrigin(*site, site->cut)}; });
}

Table SuppressedTable(const Findings& findings, const View& view) {
  using Entry = std::pair<std::string, Tally>;
  return WithLargest(
      {"Suppressions used"},
      std::vector<Entry>(findings.suppressed.begin(), findings.suppressed.end()), view, "pattern",
      [](const Entry& entry) { return entry.second; },
      [](const Entry& entry) -> Table::Row {
        return {Amount(entry.second) + " by leak:" + entry.first};
      });
}

Table::Row ProcessRow(const Findings::JudgedProcess& process) {
  std::string line = absl::StrCat(process.executable, " (pid ", process.pid,
                                  process.leaks.empty() ? "" : ", leaks=", process.leaks, ")");
  if (process.uptime_ms != 0 || !process.scans.empty()) {
    const char* state = process.exited ? "exited" : process.running ? "running" : "last heard of";
    absl::StrAppend(&line, ", ", state, " after ", ReadableTime(process.uptime_ms));
  }
  if (process.scans.empty()) return {line};
  uint64_t longest_pause = 0;
  for (const Scan& scan : process.scans) longest_pause = std::max(longest_pause, scan.pause_us);
  return {absl::StrCat(line, "; ", Count(process.scans.size(), "scan"), ", longest pause ",
                       ReadableDuration(longest_pause))};
}

std::string RegionOf(const Page& page) { return page.region.value_or("(malloc)"); }

Table PageKindsTable(const Findings& findings, const View& view) {
  struct Kind {
    const Page* example;
    uint64_t pages, live, leaked, reclaimed, released;
  };
  std::map<std::pair<std::string, std::string>, size_t> positions;
  std::vector<Kind> kinds;
  for (const Page& page : findings.pages) {
    const auto [known, is_new] = positions.try_emplace({RegionOf(page), page.type}, kinds.size());
    Kind& kind = is_new ? kinds.emplace_back() : kinds[known->second];
    kind = {&page,
            kind.pages + 1,
            Plus(kind.live, page.live_bytes),
            Plus(kind.leaked, page.leaked_bytes),
            Plus(kind.reclaimed, page.reclaimed_bytes),
            kind.released + (page.released ? 1 : 0)};
  }
  return WithLargest(
      {"Pages, in whole blocks",
       "",
       {"pages", "type", "region", "live", "leaked", "reclaimed", "released"},
       "><<>>>>"},
      kinds, {.top = view.top}, "kind",
      [](const Kind& kind) {
        return Tally{0, Plus(kind.live, Plus(kind.leaked, kind.reclaimed))};
      },
      [](const Kind& kind) -> Table::Row {
        return {std::to_string(kind.pages),   kind.example->type,
                RegionOf(*kind.example),      ReadableBytes(kind.live),
                ReadableBytes(kind.leaked),   ReadableBytes(kind.reclaimed),
                std::to_string(kind.released)};
      });
}

Table CyclesTable(const Cycles& cycles, const View& view) {
  Table table = {"Cycles"};
  if (cycles.young == 0 && cycles.full == 0 && cycles.cancelled == 0) return table;
  table.rows.push_back({absl::StrCat(
      cycles.young, " young, ", cycles.full, " full, ", cycles.cancelled, " cancelled; ",
      cycles.marking, " marking; longest pause ", ReadableDuration(cycles.pause_max_us))});
  std::vector<std::string> pauses, phases;
  for (size_t i = 0; i < cycles.pause_histogram.size(); ++i) {
    if (cycles.pause_histogram[i] == 0) continue;
    pauses.push_back(
        absl::StrCat(cycles.pause_histogram[i], " under ", ReadableDuration(uint64_t{1} << i)));
  }
  std::vector<std::pair<uint64_t, std::string>> times;
  times.reserve(cycles.phase_us.size());
  for (const auto& [phase, time] : cycles.phase_us) times.emplace_back(time, phase);
  std::sort(times.rbegin(), times.rend());
  const auto longest = ShortlistOf(times, {.top = view.top}, [](const auto&) { return Tally(); });
  phases.reserve(longest.shown.size() + 1);
  for (const auto* time : longest.shown) {
    phases.push_back(time->second + " " + ReadableDuration(time->first));
  }
  if (longest.omitted.count != 0) phases.push_back(DescribeOmitted(longest.omitted, "phase"));
  if (!pauses.empty()) table.rows.push_back({"Pauses: " + absl::StrJoin(pauses, ", ")});
  if (!phases.empty()) table.rows.push_back({"Phases: " + absl::StrJoin(phases, ", ")});
  return table;
}

Table RegionsTable(const Findings& findings, const View& view) {
  return WithLargest(
      {"Regions, in whole blocks", "", {"name", "pid", "limit", "live", "reclaimed"}, "<>>>>"},
      findings.regions, {.top = view.top}, "region",
      [](const Region& region) {
        return Tally{0, Plus(region.live_bytes, region.reclaimed_bytes)};
      },
      [](const Region& region) -> Table::Row {
        return {region.name, std::to_string(region.pid),
                region.limit_bytes == 0 ? "none" : ReadableBytes(region.limit_bytes),
                ReadableBytes(region.live_bytes), ReadableBytes(region.reclaimed_bytes)};
      });
}

Table ReferencesTable(const Findings& findings) {
  Table table = {"References", "", {"strength", "encountered", "discovered", "cleared"}, "<>>>"};
  for (const char* strength : kReferenceStrengths) {
    const auto found = findings.references.find(strength);
    if (found == findings.references.end()) continue;
    const auto [encountered, discovered, cleared] = found->second;
    if (encountered == 0 && discovered == 0 && cleared == 0) continue;
    table.rows.push_back({strength, std::to_string(encountered), std::to_string(discovered),
                          std::to_string(cleared)});
  }
  return table;
}

Table PageAddressesTable(const Findings& findings, const View& view) {
  std::vector<const Page*> pages;
  for (const Page& page : findings.pages) {
    if (page.lost_bytes() != 0) pages.push_back(&page);
  }
  return WithLargest(
      {"Pages with most leaked and reclaimed",
       "",
       {"address", "type", "region", "live", "leaked", "reclaimed", "released", "pid"},
       "<<<>>><>"},
      pages, view, "page",
      [](const Page* page) {
        return Tally{0, page->lost_bytes()};
      },
      [](const Page* page) -> Table::Row {
        return {Hexadecimal(page->address),
                page->type,
                RegionOf(*page),
                ReadableBytes(page->live_bytes),
                ReadableBytes(page->leaked_bytes),
                ReadableBytes(page->reclaimed_bytes),
                page->released ? "yes" : "no",
                std::to_string(page->pid)};
      });
}

Table ScansTable(const Process& process) {
  return WithFirst({absl::StrCat("Scans of pid ", process.pid),
                    "",
                    {"at", "pause", "took", "heap", "leaked", "reclaimed"},
                    ">>>>>>"},
                   process.scans, View(), "scan", [](const Scan& scan) -> Table::Row {
                     return {
                         ReadableTime(scan.at_ms),           ReadableDuration(scan.pause_us),
                         ReadableDuration(scan.duration_us), ReadableBytes(scan.heap_bytes),
                         ReadableBytes(scan.leaked_bytes),   ReadableBytes(scan.reclaimed_bytes)};
                   });
}

}  // namespace

// A server's workers tend to fail alike, so those with the same program and reason share a line.
Table UncheckedTable(const LeakVerdict& verdict, const View& view) {
  using Entry = std::pair<const LeakVerdict::Unchecked*, std::vector<uint64_t>>;
  std::map<std::pair<std::string, std::string>, size_t> positions;
  std::vector<Entry> entries;
  for (const LeakVerdict::Unchecked& each : verdict.unchecked) {
    const auto [known, is_new] =
        positions.try_emplace({each.process->executable, each.reason}, entries.size());
    if (is_new) entries.emplace_back().first = &each;
    entries[known->second].second.push_back(each.process->pid);
  }
  Table table = {"Not checked"};
  Omitted omitted;
  for (const auto& [first, pids] : entries) {
    if (table.rows.size() == view.limit()) {
      omitted.count += pids.size();
      continue;
    }
    table.rows.push_back(
        {absl::StrCat(first->process->executable, " (", DescribePids(pids), "): ", first->reason)});
  }
  table.omitted = DescribeOmitted(omitted, "process");
  return table;
}

Table NotesTable(const Findings& findings, const View& view) {
  return WithFirst({"Notes"}, findings.notes, view, "note",
                   [](const std::string& note) -> Table::Row { return {note}; });
}

std::vector<Table> StatisticsTables(const Findings& findings, const View& view) {
  return {ShrunkTable(findings, view),
          HidingTable(findings, view),
          SuppressedTable(findings, view),
          WithFirst({"Processes"}, findings.processes, view, "process", ProcessRow),
          PageKindsTable(findings, view),
          CyclesTable(findings.cycles, view),
          RegionsTable(findings, view),
          ReferencesTable(findings)};
}

std::vector<Table> DetailTables(const Findings& findings, const View& view) {
  std::vector<Table> tables = {PageAddressesTable(findings, view)};
  for (size_t i = 0; i < std::min(findings.processes.size(), view.limit()); ++i) {
    tables.push_back(ScansTable(findings.processes[i]));
  }
  return tables;
}

}  // namespace tidemark::cli
