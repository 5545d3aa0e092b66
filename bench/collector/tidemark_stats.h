#ifndef TIDEMARK_BENCH_COLLECTOR_TIDEMARK_STATS_H_
#define TIDEMARK_BENCH_COLLECTOR_TIDEMARK_STATS_H_

#include "bench/support/program.h"
#include "tidemark.h"

namespace tidemark::bench {

inline tidemark_stats CurrentStats() {
  tidemark_stats stats{};
  if (tidemark_stats_get(&stats, sizeof stats) != 0) Fail("tidemark_stats_get failed");
  return stats;
}

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_COLLECTOR_TIDEMARK_STATS_H_
