#include "cli/report/findings.h"

#include <algorithm>
#include <set>
#include <utility>

#include "cli/report/grouping.h"

namespace tidemark::cli {

void Findings::Growth::Add(const Growth& more) {
  tally += more.tally;
  if (stopped() == more.stopped()) {
    bytes_per_second += more.bytes_per_second;
    stopped_ms = std::max(stopped_ms, more.stopped_ms);
  } else if (stopped()) {
    bytes_per_second = more.bytes_per_second;
    stopped_ms.reset();
  }
}

bool Findings::Growth::Precedes(const Growth& a, const Growth& b) {
  return std::pair(!a.stopped(), a.bytes_per_second) > std::pair(!b.stopped(), b.bytes_per_second);
}

void Findings::Conclude() {
  total = {};
  ranked_sites.clear();
  for (size_t i = 0; i < sites.size(); ++i) {
    total.Add(sites[i]);
    if (!sites[i].lost().empty()) ranked_sites.push_back(i);
  }
  std::stable_sort(ranked_sites.begin(), ranked_sites.end(),
                   [&](size_t a, size_t b) { return sites[a].lost().Exceeds(sites[b].lost()); });
  groups = GroupLosses(*this);
  growth_groups = GroupGrowth(*this);
  if (!total.leaked.empty()) return;
  // A report lists only so many shares, so some leaked bytes may not have gone with their sites.
  for (Page& page : pages) {
    page.uncounted_bytes = Plus(page.uncounted_bytes, std::exchange(page.leaked_bytes, 0));
  }
}

std::vector<uint64_t> Findings::PidsOf(const Finding& finding) const {
  std::set<uint64_t> pids;
  for (const Finding::Branch& branch : finding.callers) {
    for (const Finding::Part& part : branch.parts) {
      pids.insert(sites[part.site].pids.begin(), sites[part.site].pids.end());
    }
  }
  return {pids.begin(), pids.end()};
}

}  // namespace tidemark::cli
