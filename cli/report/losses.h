#ifndef TIDEMARK_CLI_REPORT_LOSSES_H_
#define TIDEMARK_CLI_REPORT_LOSSES_H_

#include <algorithm>
#include <cstdint>

#include "cli/report/tally.h"

namespace tidemark::cli {

// Lost blocks, with when and how fast they were lost.
struct Losses {
  Tally leaked, reclaimed;
  double bytes_per_second = 0;  // Counts only what still grows.
  uint64_t first_seen_ms = 0, last_seen_ms = 0;
  bool went_quiet = false;  // Some part once grew, and no longer does.

  Tally lost() const { return leaked + reclaimed; }
  bool stopped() const { return went_quiet && bytes_per_second == 0; }

  void Add(const Losses& more) {
    if (more.lost().empty()) return;
    first_seen_ms =
        lost().empty() ? more.first_seen_ms : std::min(first_seen_ms, more.first_seen_ms);
    last_seen_ms = std::max(last_seen_ms, more.last_seen_ms);
    leaked += more.leaked;
    reclaimed += more.reclaimed;
    bytes_per_second += more.bytes_per_second;
    went_quiet |= more.went_quiet;
  }

  // Removes up to `amount` and returns it, with its share of the rate. Leaked blocks go first.
  Losses SplitOff(Tally amount) {
    Losses part = *this;
    part.leaked = amount.AtMost(leaked);
    part.reclaimed = (amount - part.leaked).AtMost(reclaimed);
    if (lost().bytes != 0) {
      part.bytes_per_second *=
          static_cast<double>(part.lost().bytes) / static_cast<double>(lost().bytes);
    }
    leaked -= part.leaked;
    reclaimed -= part.reclaimed;
    bytes_per_second -= part.bytes_per_second;
    return part;
  }
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_LOSSES_H_
