// The mean cost of one of Tidemark's cycles, by phase, after a fixed amount of garbage.
#include <cstdlib>
#include <cstring>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "bench/collector/forest.h"
#include "bench/collector/heap.h"
#include "bench/collector/tidemark_stats.h"
#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "tidemark.h"

ABSL_FLAG(uint64_t, live_mib, 100, "the live set of trees");
ABSL_FLAG(uint64_t, garbage_mib, 8, "short-lived trees before each cycle");
ABSL_FLAG(uint64_t, malloc_mib, 0, "a malloc heap that is filled once, then left alone");
ABSL_FLAG(uint64_t, targets, 0, "further live blocks, of which half die over the run");
ABSL_FLAG(bool, references, false, "give each target a weak reference and a finalizer");
ABSL_FLAG(bool, full, false, "full cycles instead of young ones");
ABSL_FLAG(uint64_t, cycles, 16, "cycles to measure");

namespace tidemark::bench {
namespace {

// Enough young cycles for what was built to grow old, and for its written cards to be read.
constexpr size_t kSettlingCycles = 4;

struct Counter {
  const char* metric;
  uint64_t tidemark_stats::*field;
  double unit;
};

constexpr Counter kCounters[] = {
    {"roots_ms", &tidemark_stats::roots_us, 1e3},
    {"mark_ms", &tidemark_stats::mark_us, 1e3},
    {"references_ms", &tidemark_stats::references_us, 1e3},
    {"sweep_ms", &tidemark_stats::sweep_us, 1e3},
    {"pause_ms", &tidemark_stats::pause_total_us, 1e3},
    {"young_per_call", &tidemark_stats::young_cycles, 1},
    {"full_per_call", &tidemark_stats::full_cycles, 1},
};

// A list of written blocks, returned by its head.
void* FillMallocHeap(size_t bytes) {
  constexpr size_t kBlockBytes = 1024;
  void* head = nullptr;
  for (size_t i = 0; i < bytes / kBlockBytes; ++i) {
    void* block = std::memset(Allocated(std::malloc(kBlockBytes)), 'x', kBlockBytes);
    *static_cast<void**>(block) = head;
    head = block;
  }
  return head;
}

// The weak references are never destroyed, so that they weigh on every cycle.
Node** MakeTargets(size_t count, bool with_references) {
  auto** targets = static_cast<Node**>(Allocated(Allocate((count + 1) * sizeof(void*))));
  const auto finalizer = [](void* /*block*/, void* /*data*/) {};
  for (size_t i = 0; i < count; ++i) {
    targets[i] = Allocated(AllocateNode());
    if (!with_references) continue;
    Allocated(tidemark_ref_create(targets[i], TIDEMARK_REF_WEAK));
    if (tidemark_finalizer_register(targets[i], finalizer, nullptr) != 0) Fail("out of memory");
  }
  return targets;
}

void CollectYoung() {
  if (tidemark_collect_young() != 0) Fail("tidemark_collect_young failed");
}

// Counts only what happens inside the call: the pacer may run cycles of its own in between.
double MeasureCycle(tidemark_stats& totals) {
  const tidemark_stats before = CurrentStats();
  const double start_ms = NowMs();
  absl::GetFlag(FLAGS_full) ? CollectFully() : CollectYoung();
  const double cycle_ms = NowMs() - start_ms;
  const tidemark_stats after = CurrentStats();
  for (const Counter& counter : kCounters) {
    totals.*counter.field += after.*counter.field - before.*counter.field;
  }
  return cycle_ms;
}

void Run() {
  const size_t cycles = absl::GetFlag(FLAGS_cycles);
  const size_t garbage_bytes = absl::GetFlag(FLAGS_garbage_mib) * kMiB;
  const size_t target_count = absl::GetFlag(FLAGS_targets);
  if (cycles == 0) Fail("--cycles must be positive");

  StartHeap(NodeScanning::kConservative);
  const void* malloc_heap = FillMallocHeap(absl::GetFlag(FLAGS_malloc_mib) * kMiB);
  StallMeter meter;
  Forest<10> forest(absl::GetFlag(FLAGS_live_mib) * kMiB, 1, meter);
  Node** targets = MakeTargets(target_count, absl::GetFlag(FLAGS_references));
  CollectFully();
  for (size_t i = 0; i < kSettlingCycles; ++i) {
    forest.Churn(garbage_bytes);
    CollectYoung();
  }

  tidemark_stats totals{};
  double total_ms = 0;
  const size_t dying = target_count / 2 / cycles;
  for (size_t cycle = 0; cycle < cycles; ++cycle) {
    forest.Churn(garbage_bytes);
    Escape(std::memset(targets + cycle * dying, 0, dying * sizeof(void*)));
    total_ms += MeasureCycle(totals);
  }

  const auto calls = static_cast<double>(cycles);
  PrintMetric("cycle_ms", total_ms / calls);
  for (const Counter& counter : kCounters) {
    PrintMetric(counter.metric, static_cast<double>(totals.*counter.field) / counter.unit / calls);
  }
  PrintMetric("weak_cleared", CurrentStats().weak.cleared);
  PrintHeapMetrics();
  PrintChecksum(forest.Sum());
  Escape(targets);
  Escape(malloc_heap);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  tidemark::bench::Run();
}
