#include "cli/formats/text_memory.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "cli/files.h"
#include "cli/formats/formats.h"
#include "cli/formats/memory_wording.h"
#include "cli/formats/text_findings.h"
#include "cli/formats/wording.h"
#include "cli/memory/holder_tree.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr size_t kFindingsWithCallers = 4;
constexpr size_t kRowsOfHolder = 3;
constexpr size_t kSummaryMemoryFindings = 2;
constexpr uint64_t kLeastSummarisedShare = 10;  // 1/10 of the process.

}  // namespace

std::string FormatTopFindings(const Findings& findings, const Explanation& explanation,
                              const Palette& palette) {
  if (explanation.top.empty()) return "";
  std::string text = "\n" + palette.Strong("What explains it, largest first") + "\n";
  size_t rank = 0;
  for (const MemoryFinding& finding : explanation.top) {
    const std::string lead =
        absl::StrFormat("  %10s  %-8s  ", ReadableBytes(finding.resident_bytes), KindName(finding));
    const std::string indent(lead.size(), ' ');
    absl::StrAppend(&text, finding.leak != nullptr ? palette.Bad(lead) : lead,
                    ColouredOrigin(findings.sites[finding.site()], palette), "\n", indent,
                    DescribeFinding(findings, finding), "\n");
    const std::string callers =
        rank++ < kFindingsWithCallers ? DescribeCallers(findings, finding) : "";
    if (!callers.empty()) absl::StrAppend(&text, indent, palette.Faint(callers), "\n");
  }
  return text;
}

Table HoldersTable(const Findings& findings, const MemoryProfile& profile, const View& view) {
  Table table = {"Holders: the resident memory that each alone keeps alive", "", {}, "><"};
  const std::vector<Holder> holders = HoldersByResidentBytes(profile);
  const auto list = ShownUsage(holders, view);
  if (list.shown.empty()) return table;
  for (const Holder* holder : list.shown) {
    table.rows.push_back({ReadableBytes(holder->resident_bytes), DescribeHolder(*holder)});
    const size_t rows = view.details ? view.limit() : kRowsOfHolder;
    uint64_t left_out = holder->resident_bytes;
    for (const HeldNode& node : TreeOf(*holder, findings.ByOwnFrame(), MoreResident, rows)) {
      if (!view.details && node.resident_bytes < holder->resident_bytes / 100) break;
      left_out = Minus(left_out, node.resident_bytes);
      const std::string field =
          node.field.empty() ? "" : holder->name.name + "." + node.field + ": ";
      table.rows.push_back({"", absl::StrCat("  ", field, ReadableBytes(node.resident_bytes),
                                             " in ", DescribeHeld(findings, node))});
    }
    if (left_out > holder->resident_bytes / 50 && left_out != holder->resident_bytes)
      table.rows.push_back({"", "  and " + ReadableBytes(left_out) + " more"});
  }
  table.omitted = DescribeOmitted(list.omitted, "holder");
  return table;
}

std::vector<std::string> SummariseMemory(const Findings& findings) {
  const Findings::JudgedProcess* largest = nullptr;
  uint64_t size = kLeastSummarisedBytes - 1;
  for (const Findings::JudgedProcess& process : findings.processes) {
    if (!process.memory || process.memory->size() <= size) continue;
    largest = &process;
    size = process.memory->size();
  }
  if (largest == nullptr) return {};
  std::vector<std::string> lines = {DescribeResident(*largest->memory)};
  if (findings.processes.size() > 1) {
    absl::StrAppend(&lines[0], " (", BaseName(largest->executable), ", pid ", largest->pid,
                    ", the largest process)");
  }
  for (const MemoryFinding& finding : Explanation(findings, *largest->memory).top) {
    // Leaks have lines of their own, and freed growth may be that of another process.
    if (finding.kind == MemoryFinding::kLeak || finding.kind == MemoryFinding::kGrowth) continue;
    if (lines.size() > kSummaryMemoryFindings) break;
    if (lines.size() > 1 && finding.resident_bytes < size / kLeastSummarisedShare) break;
    lines.push_back(absl::StrCat("  ", ReadableBytes(finding.resident_bytes), " from ",
                                 Origin(findings.sites[finding.site()]), ": ",
                                 DescribeFinding(findings, finding)));
  }
  return lines;
}

}  // namespace tidemark::cli
