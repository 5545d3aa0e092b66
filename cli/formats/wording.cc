#include "cli/formats/wording.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>

#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr size_t kMaxNamedPids = 4;

std::string SinceBase(const Findings& findings) { return findings.base ? " since the base" : ""; }

std::string ExplainVerdict(const Findings& findings, const LeakVerdict& verdict) {
  if (findings.processes.empty()) return "No process was judged.";
  std::string unchecked = Count(verdict.unchecked.size(), "process") +
                          (verdict.unchecked.size() == 1 ? " was" : " were") + " not checked.";
  if (verdict.kind == LeakVerdict::kUnchecked) return unchecked;
  if (verdict.kind == LeakVerdict::kClean) return "No leaks" + SinceBase(findings) + ".";
  return absl::StrCat(Amount(findings.total.lost()), " lost", SinceBase(findings), ", in ",
                      Count(findings.groups.size(), "finding"), ".",
                      verdict.unchecked.empty() ? "" : " " + unchecked);
}

}  // namespace

std::string Amount(Tally tally, const char* noun) {
  return ReadableBytes(tally.bytes) + " in " + Count(tally.blocks, noun);
}

const char* NounOf(const Site& site) {
  if (site.allocator == Allocator::kThread) return "thread stack";
  return site.allocator == Allocator::kMap ? "mapping" : "block";
}

std::string Rate(double bytes_per_second) {
  if (bytes_per_second < 10) return absl::StrFormat("%.2g B/s", bytes_per_second);
  return ReadableBytes(std::llround(std::min(bytes_per_second, 1e18))) + "/s";
}

std::string Origin(const Site& site) {
  const Frame* frame = site.own_frame();
  if (frame == nullptr) return kNoStack;
  return frame->Name() == frame->Place() ? frame->Name() : frame->Name() + " at " + frame->Place();
}

std::string MarkedOrigin(const Site& site, bool cut) {
  return cut ? Origin(site) + " " + kCutMark : Origin(site);
}

std::string DescribeLosses(const Losses& losses) {
  if (losses.reclaimed.empty()) return Amount(losses.leaked) + " leaked";
  if (losses.leaked.empty()) return Amount(losses.reclaimed) + " lost and reclaimed";
  return Amount(losses.lost()) + " lost, " + ReadableBytes(losses.reclaimed.bytes) +
         " of it reclaimed";
}

std::string DescribeHistory(const Losses& losses) {
  const std::string first = "first seen at " + ReadableTime(losses.first_seen_ms);
  if (losses.bytes_per_second == 0 && !losses.stopped()) return first + ", no more since";
  return absl::StrCat(losses.stopped() ? "stopped" : Rate(losses.bytes_per_second), ", ", first,
                      ", last at ", ReadableTime(losses.last_seen_ms));
}

std::string DescribeStructure(const Finding& finding) {
  if (!finding.is_structure) return "";
  const std::string kind = finding.is_cycle ? "A lost cycle" : "A lost structure";
  if (finding.holds.empty()) return kind + ", all allocated here";
  Tally held;
  for (const Finding::Branch& branch : finding.holds) held += branch.lost;
  return kind + ", of which " + Amount(held) + " came from elsewhere";
}

std::string DescribePace(const Findings::Growth& growth) {
  if (growth.bytes_per_second == 0) return "stopped growing";
  if (!growth.stopped_ms) return "growing by " + Rate(growth.bytes_per_second);
  return "grew by " + Rate(growth.bytes_per_second) + ", stopped at " +
         ReadableTime(*growth.stopped_ms);
}

std::string DescribeGrowth(const Findings& findings, const Findings::Growth& growth) {
  return Amount(growth.tally, NounOf(findings.sites[growth.site])) + ", " + DescribePace(growth);
}

std::string HeldBy(const HolderName& holder) {
  if (!holder.is_known()) return "";
  return (holder.is_shared() ? "shared by " : "held by ") + holder.LabelWithField();
}

std::string Capitalised(std::string text) {
  if (!text.empty()) text[0] = absl::ascii_toupper(text[0]);
  return text;
}

std::string DescribePids(const std::vector<uint64_t>& pids) {
  const size_t named = std::min(pids.size(), kMaxNamedPids);
  return absl::StrCat(
      pids.size() == 1 ? "pid " : "pids ", absl::StrJoin(pids.data(), pids.data() + named, ", "),
      named < pids.size() ? absl::StrCat(" and ", pids.size() - named, " more") : "");
}

std::string DescribeOmitted(const Omitted& omitted, const std::string& noun) {
  if (omitted.count == 0) return "";
  std::string count = "and " + Count(omitted.count, "more " + noun);
  if (omitted.resident_bytes != 0)
    return count + ": " + ReadableBytes(omitted.resident_bytes) + " resident";
  if (omitted.tally.empty()) return count;
  if (omitted.tally.blocks == 0) return count + ": " + ReadableBytes(omitted.tally.bytes);
  return count + ": " + Amount(omitted.tally);
}

std::string DescribeVerdict(const Findings& findings, const LeakVerdict& verdict) {
  std::string text =
      absl::StrCat("Verdict: ", verdict.name(), ". ", ExplainVerdict(findings, verdict));
  if (verdict.skip_children_ms != 0) {
    absl::StrAppend(&text, " Forked children shorter than ", ReadableTime(verdict.skip_children_ms),
                    " were skipped.");
  }
  return text;
}

std::string DescribeLeftOut(const Findings& findings) {
  if (findings.processes_left_out == 0) return "";
  return "Left out by --only or --skip: " + Count(findings.processes_left_out, "process");
}

std::vector<Total> TotalsOf(const Findings& findings) {
  std::vector<Total> totals;
  const auto add = [&](const std::string& label, Tally tally, const std::string& more = "") {
    if (tally.empty()) return;
    totals.push_back(
        {label, ReadableBytes(tally.bytes), "in " + Count(tally.blocks, "block") + more});
  };
  add("Leaked" + SinceBase(findings), findings.total.leaked);
  std::string remark = ", " + Count(findings.released_pages, "page") + " released";
  if (!findings.garbage.empty()) {
    remark += "; " +
              (findings.total.reclaimed.empty() ? "all" : ReadableBytes(findings.garbage.bytes)) +
              " of it is regions' garbage, and no loss";
  }
  add("Reclaimed" + SinceBase(findings), findings.reclaimed(), remark);
  Tally suppressed;
  for (const auto& [pattern, tally] : findings.suppressed) suppressed += tally;
  add("Suppressed", suppressed);
  if (findings.total.bytes_per_second > 0) {
    const auto growing =
        std::count_if(findings.groups.begin(), findings.groups.end(),
                      [](const Finding& each) { return each.bytes_per_second > 0; });
    totals.push_back(
        {"Leak rate", Rate(findings.total.bytes_per_second), "from " + Count(growing, "finding")});
  }
  return totals;
}

std::vector<std::string> RemarksOn(const Findings& findings, const Omitted& omitted_sites) {
  const LeakVerdict verdict(findings);
  std::vector<std::string> remarks = {DescribeVerdict(findings, verdict)};
  for (const auto& [process, reason] : verdict.unchecked) {
    remarks.push_back(
        absl::StrCat("Not checked: ", process->executable, " (pid ", process->pid, "): ", reason));
  }
  if (findings.processes_left_out != 0) remarks.push_back(DescribeLeftOut(findings));
  if (omitted_sites.count != 0) {
    remarks.push_back("Not shown: " + Count(omitted_sites.count, "site") + ", " +
                      Amount(omitted_sites.tally));
  }
  return remarks;
}

}  // namespace tidemark::cli
