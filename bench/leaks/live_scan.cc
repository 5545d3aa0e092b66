// Keeps replacing malloc blocks in a large heap while another thread asks for a leak scan. Run it
// with TIDEMARK_OPTIONS=leaks=report. It writes live_scan.json in the working directory.
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/random.h"
#include "bench/support/threads.h"
#include "tidemark.h"

namespace tidemark::bench {
namespace {

constexpr size_t kBlockBytes = 128;

void* NewBlock() { return std::memset(Allocated(std::malloc(kBlockBytes)), 'x', kBlockBytes); }

// Writing all over the heap makes the snapshot's copy-on-write faults count as stalls too.
template <typename Done>
double LongestStallMs(void** blocks, size_t count, Done done) {
  Random random(1);
  StallMeter meter;
  while (!done()) {
    void*& block = blocks[random.Below(count)];
    std::free(block);
    block = NewBlock();
    meter.Tick();
  }
  return meter.longest_ms();
}

void Run(size_t mib) {
  const size_t count = mib * kMiB / kBlockBytes;
  auto** blocks = static_cast<void**>(Allocated(std::malloc(count * sizeof(void*))));
  for (size_t i = 0; i < count; ++i) blocks[i] = NewBlock();

  std::atomic<bool> watching = false;
  std::atomic<bool> scanned = false;
  double scan_ms = 0;
  RunOnThreads(2, [&](size_t index) {
    if (index == 0) {
      const auto done = [&] {
        watching = true;
        return scanned.load();
      };
      PrintMetric("stall_ms", LongestStallMs(blocks, count, done));
      return;
    }
    while (!watching) sched_yield();
    const double start_ms = NowMs();
    if (tidemark_report_write("live_scan.json") != 0) Fail("cannot write live_scan.json");
    scan_ms = NowMs() - start_ms;
    scanned = true;
  });
  PrintMetric("scan_ms", scan_ms);

  const double end_ms = NowMs() + scan_ms;
  PrintMetric("control_stall_ms", LongestStallMs(blocks, count, [&] { return NowMs() > end_ms; }));
  for (size_t i = 0; i < count; ++i) std::free(blocks[i]);
  std::free(blocks);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::Run(bench::NumberArgument(argc, argv, "usage: live_scan MIB"));
}
