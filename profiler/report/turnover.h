#ifndef TIDEMARK_PROFILER_REPORT_TURNOVER_H_
#define TIDEMARK_PROFILER_REPORT_TURNOVER_H_

#include <algorithm>
#include <array>
#include <bit>

#include "profiler/scan/scan_result.h"

namespace tidemark {

// The reachable bytes that all sites gained and lost between two scans, grouped by mean block size.
// A cache that is filled from one site and refreshed from another only moves bytes between them;
// this lets History discount such gains.
class Turnover {
 public:
  void Add(Tally before, Tally now) {
    now.bytes > before.bytes ? gained_[BandOf(now)] += now.bytes - before.bytes
                             : lost_[BandOf(before)] += before.bytes - now.bytes;
  }

  // The fraction of a site's gain that is not offset by losses of blocks of similar size. If such
  // blocks gained 100 KiB and lost 75 KiB, it is 0.25.
  double NetShare(Tally site) const {
    const uint64_t gained = Near(gained_, site), lost = Near(lost_, site);
    return gained > lost ? 1 - static_cast<double>(lost) / static_cast<double>(gained) : 0;
  }
  // The bytes that such blocks gained, less those that they lost.
  int64_t NetChange(Tally site) const {
    return static_cast<int64_t>(Near(gained_, site) - Near(lost_, site));
  }

 private:
  using Bands = std::array<uint64_t, 256>;

  static uint64_t Near(const Bands& bands, Tally site) {
    const size_t band = BandOf(site);
    return bands[band - 1] + bands[band] + bands[band + 1];
  }

  // Mean block sizes fall into bands, four for each power of two.
  static size_t BandOf(Tally tally) {
    const uint64_t mean = tally.bytes / std::max<uint64_t>(tally.blocks, 1) + 4;
    const size_t shift = std::bit_width(mean) - 3;
    return 4 * shift + (mean >> shift);
  }

  Bands gained_{}, lost_{};
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_TURNOVER_H_
