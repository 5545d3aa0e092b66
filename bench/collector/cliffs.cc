// Shapes of use that can make a collector far slower or larger than usual.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "bench/collector/tidemark_stats.h"
#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/random.h"
#include "tidemark.h"

namespace tidemark::bench {
namespace {

constexpr char kUsage[] = "usage: cliffs SHAPE COUNT";

tidemark_region* NewRegion() { return Allocated(tidemark_region_register("cliffs", 0, 0)); }

void SlowFinalizers(size_t blocks) {
  tidemark_region* region = NewRegion();
  const auto spin = [](void*, void*) {
    for (const double end_ms = NowMs() + 0.005; NowMs() < end_ms;) {
    }
  };
  while (blocks-- != 0)
    tidemark_finalizer_register(Allocated(tidemark_alloc(region, 1000)), spin, nullptr);
}

void FinalizersThatFree(size_t handles) {
  tidemark_region* region = NewRegion();
  while (handles-- != 0) {
    void* buffer = std::memset(Allocated(std::malloc(kMiB)), 1, kMiB);
    tidemark_finalizer_register(
        Allocated(tidemark_alloc(region, 16)), [](void*, void* data) { std::free(data); }, buffer);
    usleep(2000);
  }
}

void AllocateAtRandom(size_t region_count, size_t layout_count) {
  constexpr size_t kAllocations = 4'000'000, kOffset = 0;
  std::vector<tidemark_region*> regions(region_count);
  std::vector<const tidemark_layout*> layouts(layout_count);
  for (tidemark_region*& region : regions) region = NewRegion();
  for (const tidemark_layout*& layout : layouts)
    layout = Allocated(tidemark_layout_register("cliffs", 24, &kOffset, 1));
  Random random(1);
  const clock_t start = clock();
  for (size_t i = 0; i < kAllocations; ++i) {
    Allocated(tidemark_alloc_typed(regions[random.Below(region_count)],
                                   layouts[random.Below(layout_count)], 1));
  }
  PrintMetric("allocation_ns",
              static_cast<double>(clock() - start) * 1e9 / CLOCKS_PER_SEC / kAllocations);
}

void NothingLive(size_t garbage_mib) {
  tidemark_region* region = NewRegion();
  for (size_t i = 0; i < garbage_mib * kMiB / 64; ++i) Allocated(tidemark_alloc(region, 56));
}

// Every other one is written to.
void Mappings(size_t count) {
  const auto page_bytes = static_cast<size_t>(getpagesize());
  auto* area = static_cast<char*>(
      mmap(nullptr, count * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (size_t i = 0; i < count; i += 2) {
    if (mprotect(area + i * page_bytes, page_bytes, PROT_READ | PROT_WRITE) != 0)
      Fail("cannot make the mappings");
    area[i * page_bytes] = 1;
  }
  NothingLive(256);
  if (tidemark_collect() != 0) Fail("tidemark_collect failed");
  PrintMetric("pause_max_ms", static_cast<double>(CurrentStats().pause_max_us) / 1e3);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  const size_t count = bench::NumberArgument(argc - 1, argv + 1, bench::kUsage);
  const std::map<std::string, void (*)(size_t)> shapes{
      {"slow_finalizers", bench::SlowFinalizers},
      {"finalizers_that_free", bench::FinalizersThatFree},
      {"layouts", [](size_t layouts) { bench::AllocateAtRandom(1, layouts); }},
      {"regions", [](size_t regions) { bench::AllocateAtRandom(regions, 1); }},
      {"nothing_live", bench::NothingLive},
      {"mappings", bench::Mappings}};
  if (!shapes.contains(argv[1])) bench::Fail(bench::kUsage);
  shapes.at(argv[1])(count);
}
