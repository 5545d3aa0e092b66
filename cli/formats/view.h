#ifndef TIDEMARK_CLI_FORMATS_VIEW_H_
#define TIDEMARK_CLI_FORMATS_VIEW_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "cli/report/findings.h"

// Chooses how much of the findings a format shows. Totals and the verdict never depend on it.
namespace tidemark::cli {

// The bytes by stack that folded holds, and that pprof and the flame graph open with.
enum class Shown : uint8_t { kLost, kLive, kPeak, kGrowing };
inline constexpr const char* kShownNames[] = {"lost", "live", "peak", "growing"};

struct View {
  std::optional<size_t> top;  // Entries in each list. Each format has a default of its own.
  uint64_t min_bytes = 0;
  bool details = false;
  std::optional<Shown> shown = {};

  View WithDefaultTop(size_t entries) const {
    return {top.value_or(entries), min_bytes, details, shown};
  }
  size_t limit() const { return top.value_or(SIZE_MAX); }
};

struct Omitted {
  size_t count = 0;
  Tally tally;
  uint64_t resident_bytes = 0;  // Only from ShownUsage.

  void Add(Tally more) {
    ++count;
    tally += more;
  }
};

template <typename Entry>
struct Shortlist {
  std::vector<const Entry*> shown;
  Omitted omitted;
};

// The first entries that are large enough. `weigh` gives an entry's Tally.
template <typename Entry, typename Weigh>
Shortlist<Entry> ShortlistOf(const std::vector<Entry>& entries, const View& view, Weigh weigh) {
  Shortlist<Entry> list;
  for (const Entry& entry : entries) {
    const Tally tally = weigh(entry);
    if (list.shown.size() < view.limit() && tally.bytes >= view.min_bytes) {
      list.shown.push_back(&entry);
    } else {
      list.omitted.Add(tally);
    }
  }
  return list;
}

inline Shortlist<size_t> ShownSites(const Findings& findings, const View& view) {
  return ShortlistOf(findings.ranked_sites, view,
                     [&](size_t site) { return findings.sites[site].lost(); });
}

inline Shortlist<Finding> ShownFindings(const Findings& findings, const View& view) {
  return ShortlistOf(findings.groups, view, [](const Finding& group) { return group.lost(); });
}

inline Shortlist<Findings::Growth> ShownGrowth(const std::vector<Findings::Growth>& growing,
                                               const View& view) {
  return ShortlistOf(growing, view, [](const Findings::Growth& growth) { return growth.tally; });
}

// Like ShortlistOf, for entries that are a MemoryUsage. Either of its sizes may pass the floor.
template <typename Entry>
Shortlist<Entry> ShownUsage(const std::vector<Entry>& entries, const View& view) {
  Shortlist<Entry> list;
  for (const Entry& entry : entries) {
    if (list.shown.size() < view.limit() &&
        std::max(entry.tally.bytes, entry.resident_bytes) >= view.min_bytes) {
      list.shown.push_back(&entry);
    } else {
      list.omitted.Add(entry.tally);
      list.omitted.resident_bytes = Plus(list.omitted.resident_bytes, entry.resident_bytes);
    }
  }
  return list;
}

// Every site that has bytes of that kind, largest first.
std::vector<SiteUsage> UsageBySite(const Findings& findings, Shown shown);
// The same, but with a base, live memory is only what grew, as losses are.
std::vector<SiteUsage> UsageSinceBase(const Findings& findings, Shown shown);

// Says on standard error if --show asks for what the reports do not record.
void WarnIfNothingToShow(const Findings& findings, Shown shown);

// The size floor does not apply within a finding.
inline Shortlist<Finding::Branch> ShownBranches(const std::vector<Finding::Branch>& branches,
                                                size_t limit) {
  return ShortlistOf(branches, {.top = limit},
                     [](const Finding::Branch& branch) { return branch.lost; });
}

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_VIEW_H_
