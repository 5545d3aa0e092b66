// Watches for stalls with no collector and no allocation: what the scheduler alone adds.
#include <cstddef>

#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/threads.h"

namespace tidemark::bench {
namespace {

constexpr char kUsage[] = "usage: control THREADS MILLISECONDS";

void Run(size_t threads, size_t duration_ms) {
  auto* stalls_ms = new double[threads];
  pthread_barrier_t all_threads;
  pthread_barrier_init(&all_threads, nullptr, threads);
  const double end_ms = NowMs() + static_cast<double>(duration_ms);
  RunOnThreads(threads, [&](size_t index) {
    pthread_barrier_wait(&all_threads);
    StallMeter meter;
    while (NowMs() < end_ms) meter.Tick();
    meter.Tick();
    stalls_ms[index] = meter.longest_ms();
  });
  double longest_ms = 0;
  for (size_t i = 0; i < threads; ++i) {
    if (stalls_ms[i] > longest_ms) longest_ms = stalls_ms[i];
  }
  PrintMetric("stall_ms", longest_ms);
  delete[] stalls_ms;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  const size_t threads = bench::NumberArgument(argc - 1, argv, bench::kUsage);
  bench::Run(threads, bench::NumberArgument(argc - 1, argv + 1, bench::kUsage));
}
