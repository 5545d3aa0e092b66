// tidemark.h: cycles, reports and statistics.

#include <algorithm>
#include <cstring>

#include "host/threads/host_thread.h"
#include "shim/api/api_guard.h"
#include "shim/api/handles.h"
#include "shim/export.h"
#include "shim/life_cycle.h"

namespace tidemark {

namespace {

[[gnu::noinline]] int CollectAndFinalize(bool young) {
  if (ExistingCollector() == nullptr) return 0;
  Collector& collector = *life_cycle.GetCollector();
  if (!collector.Collect(young)) return collector.is_held() ? EBUSY : EAGAIN;
  collector.references().finalizers().AwaitDue();
  return 0;
}

[[gnu::noinline]] int WriteReportNow(const char* path) {
  if (path == nullptr || path[0] == '\0') return EINVAL;
  if (!CanServeApi()) return ENOTSUP;
  Profiler* profiler = life_cycle.GetProfiler();
  return profiler != nullptr ? profiler->Report(path) : ENOMEM;
}

// The host may be compiled against an older or newer tidemark.h, whose struct has another size.
template <typename Struct>
int CopyOut(const Struct& values, Struct* to, size_t size) {
  if (to == nullptr || size == 0 || size % sizeof(uint64_t) != 0) return Status(EINVAL);
  std::memset(to, 0, size);
  std::memcpy(to, &values, std::min(size, sizeof(values)));
  return 0;
}

uint64_t Microseconds(int64_t time) { return time / kMicrosecond; }

tidemark_ref_stats Convert(ReferenceCounts::OfStrength counts) {
  return {counts.encountered, counts.discovered, counts.cleared};
}

}  // namespace

TIDEMARK_EXPORT int tidemark_collect() {
  this_host_thread.WipeDeadStack(kCallStackBytes);
  return Status(WaitAtCallSite([] { return CollectAndFinalize(/*young=*/false); }));
}

TIDEMARK_EXPORT int tidemark_collect_young() {
  this_host_thread.WipeDeadStack(kCallStackBytes);
  return Status(WaitAtCallSite([] { return CollectAndFinalize(/*young=*/true); }));
}

TIDEMARK_EXPORT int tidemark_cycles_hold() {
  if (!CanServeApi()) return Status(ENOTSUP);
  Collector* collector = life_cycle.GetCollector();
  if (collector != nullptr) collector->HoldCycles();
  return Status(collector != nullptr ? 0 : ENOMEM);
}

TIDEMARK_EXPORT int tidemark_cycles_release() {
  return Status(ExistingCollector() != nullptr && ExistingCollector()->ReleaseCycles() ? 0
                                                                                       : EINVAL);
}

TIDEMARK_EXPORT int tidemark_report_write(const char* path) {
  this_host_thread.WipeDeadStack(kCallStackBytes);
  const int error = WaitAtCallSite([&] { return WriteReportNow(path); });
  Materialize(const_cast<char*>(path));
  return Status(error);
}

TIDEMARK_EXPORT int tidemark_stats_get(tidemark_stats* result, size_t size) {
  Collector* collector = ExistingCollector();
  const Stats stats = collector != nullptr ? collector->stats() : Stats{};
  tidemark_stats values{
      .young_cycles = stats.young_cycles,
      .full_cycles = stats.full_cycles,
      .cancelled_cycles = stats.cancelled_cycles,
      .pause_max_us = Microseconds(stats.pauses.longest),
      .pause_total_us = Microseconds(stats.pauses.total),
      .pause_histogram = {},
      .roots_us = Microseconds(stats.roots_time),
      .mark_us = Microseconds(stats.mark_time),
      .references_us = Microseconds(stats.references_time),
      .sweep_us = Microseconds(stats.sweep_time),
      .live_bytes = stats.live_bytes,
      .reclaimed_blocks = stats.reclaimed_blocks,
      .reclaimed_bytes = stats.reclaimed_bytes,
      .reclaimed_pages = stats.reclaimed_pages,
      .metadata_bytes = collector != nullptr ? collector->heap().metadata().used_bytes() : 0,
      .soft = Convert(stats.references[Strength::kSoft]),
      .weak = Convert(stats.references[Strength::kWeak]),
      .final = Convert(stats.references[Strength::kFinal]),
      .phantom = Convert(stats.references[Strength::kPhantom])};
  static_assert(Pauses::kBuckets == TIDEMARK_PAUSE_BUCKETS);
  std::copy(stats.pauses.histogram.begin(), stats.pauses.histogram.end(),
            &values.pause_histogram[0]);
  return CopyOut(values, result, size);
}

TIDEMARK_EXPORT int tidemark_region_stats_get(tidemark_region* handle,
                                              tidemark_region_stats* result, size_t size) {
  const Region* region = RegionOf(handle);
  if (region == nullptr) return Status(EINVAL);
  return CopyOut({region->limit_bytes(), region->used_bytes(), region->live_bytes.get(),
                  region->reclaimed_blocks.get(), region->reclaimed_bytes.get()},
                 result, size);
}

}  // namespace tidemark
