#ifndef TIDEMARK_GC_HEAP_STATS_H_
#define TIDEMARK_GC_HEAP_STATS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/os.h"
#include "gc/heap/attachment.h"
#include "host/threads/pauses.h"

namespace tidemark {

struct ReferenceCounts {
  struct OfStrength {
    uint64_t encountered = 0, discovered = 0, cleared = 0;
  };

  OfStrength& operator[](Strength strength) { return by_strength[static_cast<size_t>(strength)]; }
  const OfStrength& operator[](Strength strength) const {
    return by_strength[static_cast<size_t>(strength)];
  }
  void Add(const ReferenceCounts& other) {
    for (size_t i = 0; i < kStrengthCount; ++i) {
      by_strength[i].encountered += other.by_strength[i].encountered;
      by_strength[i].discovered += other.by_strength[i].discovered;
      by_strength[i].cleared += other.by_strength[i].cleared;
    }
  }

  std::array<OfStrength, kStrengthCount> by_strength{};
};

enum class MarkingWay : uint8_t { kNone, kTracked, kSnapshot, kStopped };

constexpr const char* NameOf(MarkingWay way) {
  return std::array{"none", "tracked", "snapshot", "stopped"}[static_cast<size_t>(way)];
}

// Statistics of one cycle, or totals of all cycles so far. Times are in nanoseconds.
struct Stats {
  void Add(const Stats& cycle) {
    young_cycles += cycle.young_cycles;
    full_cycles += cycle.full_cycles;
    cancelled_cycles += cycle.cancelled_cycles;
    pauses.Add(cycle.pauses);
    roots_time += cycle.roots_time;
    mark_time += cycle.mark_time;
    references_time += cycle.references_time;
    sweep_time += cycle.sweep_time;
    reclaimed_blocks += cycle.reclaimed_blocks;
    reclaimed_bytes += cycle.reclaimed_bytes;
    reclaimed_pages += cycle.reclaimed_pages;
    references.Add(cycle.references);
    if (cycle.cancelled_cycles != 0) return;
    way = cycle.way;
    live_bytes = cycle.live_bytes;
  }

  uint64_t young_cycles = 0, full_cycles = 0, cancelled_cycles = 0;
  Pauses pauses;
  int64_t roots_time = 0, mark_time = 0, references_time = 0, sweep_time = 0;
  uint64_t reclaimed_blocks = 0, reclaimed_bytes = 0, reclaimed_pages = 0;
  ReferenceCounts references;
  MarkingWay way = MarkingWay::kNone;
  size_t live_bytes = 0;
  size_t disowned_bytes = 0;    // Of one cycle: what dead blocks had owned elsewhere.
  size_t finalizing_bytes = 0;  // Of one cycle: what was marked only for finalizers.
};

// Adds the duration of its scope to `total`.
class Stopwatch {
 public:
  explicit Stopwatch(int64_t& total) : total_(total) {}
  ~Stopwatch() { total_ += os::Now() - start_; }

 private:
  int64_t& total_;
  const int64_t start_ = os::Now();
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_STATS_H_
