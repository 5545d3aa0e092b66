#ifndef TIDEMARK_CLI_FORMATS_VIEW_H_
#define TIDEMARK_CLI_FORMATS_VIEW_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cli/report/findings.h"

// Chooses how much of the findings a format shows. Totals and the verdict never depend on it.
namespace tidemark::cli {

struct View {
  std::optional<size_t> top;  // Entries in each list. Each format has a default of its own.
  uint64_t min_bytes = 0;
  bool details = false;

  View WithDefaultTop(size_t entries) const { return {top.value_or(entries), min_bytes, details}; }
  size_t limit() const { return top.value_or(SIZE_MAX); }
};

struct Omitted {
  size_t count = 0;
  Tally tally;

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

// The size floor does not apply within a finding.
inline Shortlist<Finding::Branch> ShownBranches(const std::vector<Finding::Branch>& branches,
                                                size_t limit) {
  return ShortlistOf(branches, {.top = limit},
                     [](const Finding::Branch& branch) { return branch.lost; });
}

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_VIEW_H_
