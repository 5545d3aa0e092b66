// Makes garbage beside a live set, and leaves it to the collector to decide when to run.
#include <pthread.h>

#include <algorithm>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "bench/collector/forest.h"
#include "bench/collector/graph.h"
#include "bench/collector/heap.h"
#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/threads.h"

ABSL_FLAG(uint64_t, live_mib, 64, "the live set, shared out among the threads");
ABSL_FLAG(uint64_t, garbage_mib, 512, "short-lived data, shared out among the threads");
ABSL_FLAG(uint64_t, threads, 1, "allocating threads");
ABSL_FLAG(bool, graph, false, "a random graph instead of binary trees");
ABSL_FLAG(bool, scattered, false, "trees of 4 KiB instead of 32, so that survivors share spans");
ABSL_FLAG(bool, precise, false, "give tree nodes a layout");
ABSL_FLAG(bool, time_full_cycle, false, "time one full cycle at the end, with all threads alive");

namespace tidemark::bench {
namespace {

struct Outcome {
  uint64_t checksum = 0;
  double stall_ms = 0;
  double own_stall_ms = 0;
};

void TimeFullCycle(size_t thread_index, pthread_barrier_t& all_threads) {
  pthread_barrier_wait(&all_threads);
  if (thread_index == 0) {
    const double start_ms = NowMs();
    CollectFully();
    PrintMetric("full_cycle_ms", NowMs() - start_ms);
  }
  pthread_barrier_wait(&all_threads);
}

template <typename LiveSet>
Outcome RunThread(size_t index, size_t threads, pthread_barrier_t& all_threads) {
  pthread_barrier_wait(&all_threads);
  StallMeter meter;
  LiveSet live_set(absl::GetFlag(FLAGS_live_mib) * kMiB / threads, index, meter);
  uint64_t checksum = live_set.Churn(absl::GetFlag(FLAGS_garbage_mib) * kMiB / threads);
  const double stall_ms = meter.longest_ms(), own_stall_ms = meter.longest_own_ms();
  if (absl::GetFlag(FLAGS_time_full_cycle)) TimeFullCycle(index, all_threads);
  checksum += live_set.Sum();
  return {checksum, stall_ms, own_stall_ms};
}

void Run() {
  const size_t threads = absl::GetFlag(FLAGS_threads);
  pthread_barrier_t all_threads;
  if (pthread_barrier_init(&all_threads, nullptr, threads) != 0) Fail("--threads must be positive");
  StartHeap(absl::GetFlag(FLAGS_precise) ? NodeScanning::kPrecise : NodeScanning::kConservative);

  const auto run_thread = absl::GetFlag(FLAGS_graph)       ? RunThread<Graph>
                          : absl::GetFlag(FLAGS_scattered) ? RunThread<Forest<7>>
                                                           : RunThread<Forest<10>>;
  std::vector<Outcome> outcomes(threads);
  RunOnThreads(threads, [&](size_t index) {
    if (index != 0) AttachThread();
    outcomes[index] = run_thread(index, threads, all_threads);
    if (index != 0) DetachThread();
  });

  Outcome total;
  for (const Outcome& outcome : outcomes) {
    total.checksum += outcome.checksum;
    total.stall_ms = std::max(total.stall_ms, outcome.stall_ms);
    total.own_stall_ms = std::max(total.own_stall_ms, outcome.own_stall_ms);
  }
  PrintChecksum(total.checksum);
  PrintMetric("stall_ms", total.stall_ms);
  PrintMetric("own_stall_ms", total.own_stall_ms);
  PrintHeapMetrics();
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  tidemark::bench::Run();
}
