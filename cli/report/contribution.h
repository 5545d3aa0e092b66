#ifndef TIDEMARK_CLI_REPORT_CONTRIBUTION_H_
#define TIDEMARK_CLI_REPORT_CONTRIBUTION_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cli/report/losses.h"
#include "cli/report/report.h"

namespace tidemark::cli {

// A suppression pattern, by its position in a list whose first entry stands for none.
using PatternId = size_t;
inline constexpr PatternId kNoPattern = 0;

// What one report adds to the findings, with its sites given as positions in the findings. It is
// held back until all reports are read, since another process may account for the same blocks.
struct Contribution {
  struct Loss : Losses {
    size_t site = 0;
    PatternId pattern = kNoPattern;
    uint64_t quiet_after_unix_ms = 0;
    Tally inherited;  // The part that was allocated before the fork.
    Tally duplicate;  // The part of that which is counted in another process.
  };
  // The heads of a structure, or one of its members.
  struct Link {
    static constexpr size_t kHeads = SIZE_MAX;

    size_t head;
    size_t member;
    Tally tally;
    bool cycle;
    bool inherited;
    Tally duplicate;
  };

  // `merged` and `patterns` have an entry for each of the report's sites. Takes its pages.
  Contribution(Report& report, const std::vector<size_t>& merged,
               const std::vector<PatternId>& patterns);

  std::vector<Loss> losses;  // A site has several if only some of its blocks are suppressed.
  std::vector<Link> links;   // Without those that are suppressed.
  std::vector<Page> pages;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_CONTRIBUTION_H_
