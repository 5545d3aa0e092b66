#ifndef TIDEMARK_CLI_REPORT_FINDINGS_H_
#define TIDEMARK_CLI_REPORT_FINDINGS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/memory/memory_profile.h"
#include "cli/report/losses.h"
#include "cli/report/report.h"
#include "cli/symbols/frame.h"

namespace tidemark::cli {

// The sum of all sites, in all the reports, whose stacks symbolize to the same frames.
struct Site : Losses {
  Stack stack;
  size_t own_position = 0;                    // Index into `stack`; see FindOwnFrame.
  Allocator allocator = Allocator::kUnknown;  // Unknown too if the sites differ in it.
  bool cut = false;
  bool hides_pointers = false;
  std::vector<uint64_t> pids;  // The processes whose losses are counted here.

  const Frame* own_frame() const { return stack.empty() ? nullptr : stack[own_position]; }
  // Equal for sites that have the same own frame, and for those that have no stack.
  size_t own_identity() const { return stack.empty() ? SIZE_MAX : own_frame()->identity; }
};

// What one own frame lost, with the lost blocks that those hold. Every lost block is in exactly one
// finding, and there in exactly one branch.
struct Finding : Losses {
  struct Part {
    size_t site;
    Tally lost;
  };
  struct Branch {
    Tally lost;
    std::vector<Part> parts;  // Largest first, and never empty.

    size_t site() const { return parts.front().site; }
  };

  std::vector<Branch> callers;  // Its own blocks, by the calls that lead to the own frame.
  std::vector<Branch> holds;    // Blocks that hang from those, by their own frames.
  bool is_structure = false;
  bool is_cycle = false;
  bool cut = false;  // The stack of one of its own sites is.

  size_t site() const { return callers.front().site(); }
};

// The merged contents of one or more reports, symbolized and with suppressions applied. This is the
// input of every output format. Other fields refer to a site by its index in `sites`.
struct Findings {
  struct JudgedProcess : Process {
    bool running = false;  // It has not exited, and its report is not stale.
    Tally leaked;          // Its part of the total.
    std::optional<MemoryProfile> memory = {};
    MemoryHistory history = {};
  };
  struct Structure {
    Tally heads;
    bool cycle = false;
    std::map<size_t, Tally> members;
  };
  struct Growth {
    size_t site;
    Tally tally;
    double bytes_per_second;
    HolderName holder;
    std::vector<size_t> path;
    std::optional<uint64_t> stopped_ms;  // If set, the rate is the one that it had until then.

    bool stopped() const { return stopped_ms || bytes_per_second == 0; }
    // If either still grows, only that rate counts.
    void Add(const Growth& more);
    // What still grows comes first, and then the faster.
    static bool Precedes(const Growth& a, const Growth& b);
  };
  // How live memory differs from the base's. Each list has the differences, largest first.
  struct MemoryChange {
    ResidentParts parts;  // Of the base.
    Tally live;           // Of the base.
    std::vector<SiteUsage> grew, shrank;
  };
  struct Base {
    Tally leaked, reclaimed;
    std::vector<Site> shrunk;  // Each with the amount by which it shrank, most first.
    std::optional<MemoryChange> memory = {};  // If both have a memory profile.
  };

  std::vector<JudgedProcess> processes;
  size_t processes_left_out = 0;  // By --only and --skip.
  Tally garbage;                  // Reclaimed from regions, and of no site: it is not a loss.
  uint64_t released_pages = 0;
  std::vector<Site> sites;                  // Some have no losses.
  std::map<size_t, Structure> structures;   // By the site of their heads.
  std::vector<Growth> growing;              // In the order of Growth::Precedes.
  std::optional<MemoryProfile> memory;      // The sum of the processes that have one.
  std::map<std::string, Tally> suppressed;  // By pattern.
  std::vector<Page> pages;
  Cycles cycles;
  std::vector<Region> regions;
  std::map<std::string, ReferenceCounts> references;
  std::vector<std::string> notes;
  std::optional<Base> base;  // If set, the losses are increases over the base report.

  // Conclude derives these from the above.
  Losses total;
  std::vector<size_t> ranked_sites;   // Those with losses, worst first.
  std::vector<Finding> groups;        // Worst first.
  std::vector<Growth> growth_groups;  // By own frame and root, each with its fastest site.

  void Conclude();

  SiteKey ByOwnFrame() const {
    return [this](size_t site) { return sites[site].own_identity(); };
  }
  Tally reclaimed() const { return total.reclaimed + garbage; }
  std::vector<uint64_t> PidsOf(const Finding& finding) const;  // Ascending.
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_FINDINGS_H_
