// Reads memory in order on every core that the process may use: the ceiling for any marker.
#include <sched.h>

#include <cstdlib>
#include <cstring>

#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/threads.h"

namespace tidemark::bench {
namespace {

constexpr size_t kPasses = 8;

void Read(const uint64_t* words, size_t count) {
  // One word from each half of a cache line: all the memory traffic, and next to no arithmetic.
  uint64_t sum = 0;
  for (size_t i = 0; i < count; i += 4) sum += words[i];
  Escape(reinterpret_cast<void*>(sum));
}

void Run(size_t mib) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) Fail("cannot read the CPU affinity");
  const size_t threads = CPU_COUNT(&cores);
  auto* words = static_cast<uint64_t*>(Allocated(std::malloc(mib * kMiB)));
  std::memset(words, 1, mib * kMiB);
  const size_t share = mib * kMiB / sizeof *words / threads;

  const double start_ms = NowMs();
  RunOnThreads(threads, [&](size_t index) {
    for (size_t pass = 0; pass < kPasses; ++pass) Read(words + index * share, share);
  });
  PrintMetric("mib_per_s", static_cast<double>(kPasses * mib) * 1e3 / (NowMs() - start_ms));
  std::free(words);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::Run(bench::NumberArgument(argc, argv, "usage: read_bandwidth MIB"));
}
