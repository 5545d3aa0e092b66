#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <set>

#include "cli/files.h"
#include "cli/formats/formats.h"
#include "cli/formats/wording.h"
#include "cli/memory/explanation.h"

namespace tidemark::cli {
namespace {

// Limits cardinality: the server stores a time series for each distinct set of labels.
constexpr size_t kMaxSiteSeries = 100;
constexpr size_t kMaxProcessSeries = 100;
constexpr size_t kMaxHolderSeries = 100;

std::string Label(const char* name, const std::string& value) {
  return absl::StrCat(name, "=\"", absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"\"", "\\\""}}),
                      "\"");
}

std::string SiteLabels(const Site& site) {
  const Frame* frame = site.own_frame();
  return Label("function", frame != nullptr ? frame->Name() : kNoStack) + "," +
         Label("place", frame != nullptr ? frame->Place() : "");
}

std::string ProgramLabel(const Findings& findings) {
  std::set<std::string> programs;
  for (const Process& process : findings.processes) programs.insert(BaseName(process.executable));
  return Label("program", absl::StrJoin(programs, ","));
}

// One metric's values, keyed by labels. The format forbids duplicates, so equal labels are summed.
class Series {
 public:
  void Add(const std::string& labels, uint64_t value) {
    values_[labels] = Plus(values_[labels], value);
  }
  void AddSite(const Site& site, uint64_t value) {
    const std::string labels = SiteLabels(site);
    if (values_.size() < kMaxSiteSeries || values_.contains(labels)) Add(labels, value);
  }
  const std::map<std::string, uint64_t>& values() const { return values_; }

 private:
  std::map<std::string, uint64_t> values_;
};

class MetricWriter {
 public:
  explicit MetricWriter(const Findings& findings) : program_(ProgramLabel(findings)) {}

  void Write(const std::string& name, const char* help, const absl::AlphaNum& value) {
    WriteHeader(name, help);
    absl::StrAppend(&text_, "tidemark_", name, "{", program_, "} ", value, "\n");
  }

  void Write(const std::string& name, const char* help, const Series& series) {
    if (!series.values().empty()) WriteHeader(name, help);
    for (const auto& [labels, value] : series.values()) {
      absl::StrAppend(&text_, "tidemark_", name, "{", program_, ",", labels, "} ", value, "\n");
    }
  }

  const std::string& text() const { return text_; }

 private:
  void WriteHeader(const std::string& name, const char* help) {
    absl::StrAppend(&text_, "# HELP tidemark_", name, " ", help, "\n# TYPE tidemark_", name,
                    name.ends_with("_total") ? " counter\n" : " gauge\n");
  }

  std::string program_;
  std::string text_;
};

double Seconds(uint64_t microseconds) { return static_cast<double>(microseconds) / 1e6; }

std::string ProcessLabels(const Process& process) {
  return Label("pid", std::to_string(process.pid)) + "," +
         Label("executable", BaseName(process.executable));
}

void WriteVerdictMetrics(const Findings& findings, MetricWriter& out) {
  const LeakVerdict verdict(findings);
  Series verdicts, unchecked;
  for (const LeakVerdict::Kind kind :
       {LeakVerdict::kClean, LeakVerdict::kLeaks, LeakVerdict::kUnchecked}) {
    verdicts.Add(Label("verdict", LeakVerdict::kNames[kind]), kind == verdict.kind ? 1 : 0);
  }
  for (const auto& [process, reason] : verdict.unchecked) {
    if (unchecked.values().size() == kMaxProcessSeries) break;
    unchecked.Add(ProcessLabels(*process) + "," + Label("reason", reason), 1);
  }
  out.Write("verdict", "1 for the verdict that holds, and 0 for the others.", verdicts);
  out.Write("unchecked_processes", "Processes that were not checked.", verdict.unchecked.size());
  out.Write("process_unchecked", "1 for a process that was not checked.", unchecked);
  out.Write("left_out_processes", "Processes that --only and --skip left out.",
            findings.processes_left_out);
  if (verdict.skip_children_ms == 0) return;
  out.Write("skipped_children_seconds", "Forked children shorter than this were skipped.",
            static_cast<double>(verdict.skip_children_ms) / 1000);
}

void WriteSiteMetrics(const Findings& findings, MetricWriter& out) {
  struct SourceLine {
    const Site* site;
    uint64_t lost_bytes, cut_bytes;
  };
  std::map<size_t, size_t> positions;  // By own frame.
  std::vector<SourceLine> lines;
  for (size_t position : findings.ranked_sites) {
    const Site& site = findings.sites[position];
    const auto [known, is_new] = positions.try_emplace(site.own_identity(), lines.size());
    SourceLine& line = is_new ? lines.emplace_back() : lines[known->second];
    line = {&site, Plus(line.lost_bytes, site.lost().bytes),
            Plus(line.cut_bytes, site.cut ? site.lost().bytes : 0)};
  }
  std::stable_sort(lines.begin(), lines.end(),
                   [](const auto& a, const auto& b) { return a.lost_bytes > b.lost_bytes; });
  lines.resize(std::min(lines.size(), kMaxSiteSeries));
  Series lost, cut, growing;
  for (const SourceLine& line : lines) {
    lost.AddSite(*line.site, line.lost_bytes);
    if (line.cut_bytes != 0) cut.AddSite(*line.site, line.cut_bytes);
  }
  for (const Findings::Growth& growth : findings.growth_groups) {
    if (!growth.stopped_ms) growing.AddSite(findings.sites[growth.site], growth.tally.bytes);
  }
  out.Write("site_lost_bytes", "Bytes leaked or reclaimed, by source line.", lost);
  out.Write("site_cut_bytes", "The part of a line's lost bytes whose stacks were cut.", cut);
  out.Write("site_growing_bytes", "Reachable bytes that keep growing, by source line.", growing);
}

void WriteScanMetrics(const Findings& findings, MetricWriter& out) {
  uint64_t heap_bytes = 0, pause_us = 0, scanned_ms = 0;
  std::vector<const Findings::JudgedProcess*> running;
  for (const Findings::JudgedProcess& process : findings.processes) {
    if (process.scans.empty()) continue;
    const Scan& last = process.scans.back();
    pause_us = std::max(pause_us, last.pause_us);
    scanned_ms = std::max(scanned_ms, Plus(process.started_unix_ms, last.at_ms));
    if (!process.running) continue;
    heap_bytes = Plus(heap_bytes, last.heap_bytes);
    running.push_back(&process);
  }
  if (scanned_ms == 0) return;
  out.Write("heap_bytes", "Bytes allocated at the last scan, in running processes.", heap_bytes);
  out.Write("scan_pause_seconds", "The last scan's pause.", Seconds(pause_us));
  out.Write("scan_timestamp_seconds", "When the last scan ran.", scanned_ms / 1000);
  out.Write("running_processes", "Scanned processes that still run.", running.size());

  std::stable_sort(running.begin(), running.end(), [](const Process* a, const Process* b) {
    return a->scans.back().heap_bytes > b->scans.back().heap_bytes;
  });
  running.resize(std::min(running.size(), kMaxProcessSeries));
  Series heaps, leaks;
  for (const Findings::JudgedProcess* process : running) {
    heaps.Add(ProcessLabels(*process), process->scans.back().heap_bytes);
    leaks.Add(ProcessLabels(*process), process->leaked.bytes);
  }
  out.Write("process_heap_bytes", "Bytes allocated at a running process's last scan.", heaps);
  out.Write("process_leaked_bytes", "Leaked bytes that count for a running process.", leaks);
}

void WriteUsageMetrics(const Findings& findings, const MemoryProfile& memory, MetricWriter& out) {
  const Explanation explanation(findings, memory);
  const auto by_line = [&](const std::vector<MemoryFinding>& list, bool resident) {
    Series series;
    for (const MemoryFinding& each : list) {
      series.AddSite(findings.sites[each.site()],
                     resident ? each.resident_bytes : each.tally.bytes);
    }
    return series;
  };
  out.Write("site_live_bytes", "Reachable malloc bytes, by source line.",
            by_line(explanation.live, false));
  out.Write("site_live_resident_bytes", "The resident part of a line's live bytes.",
            by_line(explanation.live, true));
  out.Write("site_peak_bytes", "Bytes at the heap's peak, by source line.",
            by_line(explanation.peak, false));
  out.Write("site_mapped_bytes", "Mappings and thread stacks, by source line.",
            by_line(explanation.mappings, false));
  out.Write("site_mapped_resident_bytes", "The resident part of a line's mappings and stacks.",
            by_line(explanation.mappings, true));
  out.Write("site_pinning_bytes", "Free bytes that a line's blocks keep resident.",
            by_line(explanation.pinning, true));
}

void WriteMemoryMetrics(const Findings& findings, MetricWriter& out) {
  std::vector<const MemoryProfile*> running;
  for (const Findings::JudgedProcess& process : findings.processes) {
    if (process.running && process.memory) running.push_back(&*process.memory);
  }
  if (running.empty()) return;
  const MemoryProfile memory = SumOfProfiles(running);
  Series parts, holders;
  for (const auto& [name, bytes] : memory.parts) parts.Add(Label("part", name), bytes);
  std::map<std::string, size_t> globals;  // Files may each have a static of the same name.
  for (const Holder& holder : memory.holders)
    globals[holder.name.name] += holder.name.kind == "global" ? 1 : 0;
  for (const Holder& holder : memory.holders) {
    if (holders.values().size() == kMaxHolderSeries) break;
    const HolderName& name = holder.name;
    const std::string place = globals[name.name] > 1 ? "," + Label("place", name.identity) : "";
    holders.Add(Label("kind", name.kind) + "," + Label("holder", name.name) + place,
                holder.tally.bytes);
  }
  out.Write("resident_bytes", "Resident memory of running processes, by part.", parts);
  out.Write("live_bytes", "Reachable malloc bytes in running processes.",
            memory.LiveTotal().tally.bytes);
  out.Write("peak_bytes", "The sum of the peaks of running processes' heaps.",
            memory.peak.tally.bytes);
  out.Write("holder_bytes", "Bytes that a root alone keeps alive, or that several share.", holders);
  WriteUsageMetrics(findings, memory, out);
}

}  // namespace

void PrintPrometheus(const Findings& findings, const View&) {
  std::set<uint64_t> running_pids;
  for (const Findings::JudgedProcess& process : findings.processes) {
    if (process.running) running_pids.insert(process.pid);
  }
  Series cycles, regions, references;
  cycles.Add(Label("kind", "young"), findings.cycles.young);
  cycles.Add(Label("kind", "full"), findings.cycles.full);
  cycles.Add(Label("kind", "cancelled"), findings.cycles.cancelled);
  for (const Region& region : findings.regions) {
    regions.Add(Label("region", region.name),
                running_pids.contains(region.pid) ? region.live_bytes : 0);
  }
  for (const auto& [strength, counts] : findings.references) {
    references.Add(Label("strength", strength), counts.cleared);
  }

  MetricWriter out(findings);
  WriteVerdictMetrics(findings, out);
  out.Write("leaked_bytes", "Bytes unreachable and still allocated.", findings.total.leaked.bytes);
  out.Write("leaked_blocks", "Blocks unreachable and still allocated.",
            findings.total.leaked.blocks);
  out.Write("reclaimed_bytes_total", "Bytes reclaimed.", findings.reclaimed().bytes);
  out.Write("reclaimed_blocks_total", "Blocks reclaimed.", findings.reclaimed().blocks);
  out.Write("released_pages_total", "Pages returned to the kernel.", findings.released_pages);
  WriteSiteMetrics(findings, out);
  WriteScanMetrics(findings, out);
  WriteMemoryMetrics(findings, out);
  out.Write("cycles_total", "Managed cycles.", cycles);
  out.Write("cycle_pause_max_seconds", "The longest pause of a managed cycle.",
            Seconds(findings.cycles.pause_max_us));
  out.Write("region_live_bytes", "Live bytes in a managed region of running processes.", regions);
  out.Write("references_cleared_total", "References cleared.", references);
  Print(out.text());
}

}  // namespace tidemark::cli
