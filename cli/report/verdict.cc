#include "cli/report/verdict.h"

#include <algorithm>
#include <optional>

#include "cli/text.h"

namespace tidemark::cli {
namespace {

std::optional<std::string> WhyUnchecked(const Process& process) {
  if (process.unchecked) return process.unchecked;
  if (process.leaks == "off") return "it ran with leaks=off, so its malloc heap was not scanned";
  if (process.scans.empty()) return "its malloc heap was not scanned";
  if (process.dropped_reports == 0) return std::nullopt;
  return Count(process.dropped_reports, "forked descendant") +
         " lost blocks and kept no report, because of max_reports";
}

}  // namespace

LeakVerdict::LeakVerdict(const Findings& findings) {
  for (const Process& process : findings.processes) {
    if (const auto reason = WhyUnchecked(process)) unchecked.push_back({&process, *reason});
    skip_children_ms = std::max(skip_children_ms, process.skip_children_ms);
  }
  if (!findings.total.lost().empty()) {
    kind = kLeaks;
  } else if (!unchecked.empty() || findings.processes.empty()) {
    kind = kUnchecked;
  }
}

}  // namespace tidemark::cli
