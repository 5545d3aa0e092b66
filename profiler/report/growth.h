#ifndef TIDEMARK_PROFILER_REPORT_GROWTH_H_
#define TIDEMARK_PROFILER_REPORT_GROWTH_H_

#include <cstdint>
#include <optional>
#include <span>

namespace tidemark {

// One site's reachable bytes at the scans of a run, oldest first.
struct Series {
  std::span<const int64_t> times;  // Since the start of the run.
  std::span<const uint64_t> bytes;
  bool still_allocates = false;  // It did so between the last two scans.
};

struct Growth {
  uint64_t bytes_per_second;
  std::optional<int64_t> stopped_at;
};

// Looks for a rising trend, over the whole run and then over ever shorter stretches at its end. It
// accepts a steady rise, steps, doubling, and a sawtooth whose troughs rise. It leaves out a single
// step, a swing, memory that was given back, and a cache that has filled.
std::optional<Growth> FindGrowth(const Series& series);

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_GROWTH_H_
