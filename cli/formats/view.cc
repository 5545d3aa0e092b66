#include "cli/formats/view.h"

#include "cli/terminal.h"

namespace tidemark::cli {

std::vector<SiteUsage> UsageBySite(const Findings& findings, Shown shown) {
  std::vector<SiteUsage> sites;
  if (shown == Shown::kLost) {
    for (size_t site : findings.ranked_sites)
      sites.push_back({{findings.sites[site].lost(), 0}, site});
  } else if (shown == Shown::kGrowing) {
    for (const Findings::Growth& each : findings.growing)
      sites.push_back({{each.tally, 0}, each.site});
    JoinSites(sites, MoreBytes);
  } else if (findings.memory) {
    sites = shown == Shown::kLive ? findings.memory->live : findings.memory->peak.sites;
  }
  return sites;
}

std::vector<SiteUsage> UsageSinceBase(const Findings& findings, Shown shown) {
  return shown == Shown::kLive && findings.base && findings.base->memory
             ? findings.base->memory->grew
             : UsageBySite(findings, shown);
}

void WarnIfNothingToShow(const Findings& findings, Shown shown) {
  if (findings.memory || (shown != Shown::kLive && shown != Shown::kPeak)) return;
  Say("--show has nothing to show: no report has a memory profile, which a scan of the heap "
      "makes.");
}

}  // namespace tidemark::cli
