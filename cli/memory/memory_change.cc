#include "cli/memory/memory_change.h"

#include <algorithm>
#include <map>

#include "cli/report/stack_index.h"

namespace tidemark::cli {

std::optional<Findings::MemoryChange> CompareMemory(Findings& findings, const Findings& earlier) {
  if (!findings.memory || !earlier.memory) return std::nullopt;
  struct Pair {
    MemoryUsage before, now;
  };
  std::map<size_t, Pair> pairs;
  StackIndex positions;
  for (const SiteUsage& usage : findings.memory->live) {
    positions.FindOrAdd(findings.sites[usage.site].stack, usage.site);
    pairs[usage.site].now.Add(usage);
  }
  for (const SiteUsage& usage : earlier.memory->live) {
    const Site& site = earlier.sites[usage.site];
    const size_t position = positions.FindOrAdd(site.stack, findings.sites.size());
    if (position == findings.sites.size()) {
      findings.sites.push_back(
          {{}, site.stack, site.own_position, site.allocator, site.cut, false, {}});
    }
    pairs[position].before.Add(usage);
  }

  Findings::MemoryChange change = {
      earlier.memory->parts, earlier.memory->LiveTotal().tally, {}, {}};
  const auto excess = [](const MemoryUsage& more, const MemoryUsage& less) {
    return MemoryUsage{more.tally - less.tally, Minus(more.resident_bytes, less.resident_bytes)};
  };
  for (const auto& [site, pair] : pairs) {
    if (MoreBytes(pair.now, pair.before))
      change.grew.push_back({excess(pair.now, pair.before), site});
    if (MoreBytes(pair.before, pair.now))
      change.shrank.push_back({excess(pair.before, pair.now), site});
  }
  for (auto* list : {&change.grew, &change.shrank})
    std::stable_sort(list->begin(), list->end(), MoreBytes);
  return change;
}

}  // namespace tidemark::cli
