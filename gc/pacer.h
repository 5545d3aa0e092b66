#ifndef TIDEMARK_GC_PACER_H_
#define TIDEMARK_GC_PACER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "allocator/geometry.h"
#include "base/addresses.h"
#include "base/os.h"

namespace tidemark {

// Decides when a cycle starts, and whether it is young or full. It sees only the numbers passed in.
//
// The heap may grow to a *goal*, set from what the last full cycle kept. Young cycles run each time
// a *nursery* of bytes has been allocated, while they are cost-effective. A full cycle starts a
// *runway* before the goal: what the host is expected to allocate during it. Past the goal, threads
// that allocate must help to mark. A small heap has only full cycles, a few MiB apart.
class Pacer {
 public:
  // A heap is *small* while its live blocks and the roots together have no more than this.
  static constexpr size_t kSmallWorkBytes = 1536 * kKiB;

  struct State {
    int64_t now = 0;
    size_t used_bytes = 0;
    uint64_t allocated_bytes = 0;  // Cumulative.
    bool young_possible = false;
    bool region_near_limit = false;
    size_t least_bytes = 0;         // The goal is never below this.
    bool needs_allocation = false;  // No cycle can end while the host is idle.
    bool may_be_small = false;
    size_t malloc_bytes = 0;  // Zero unless finalizers may free some of them.
    size_t weak_slots = 0;
  };

  struct Decision {
    explicit operator bool() const { return rule != nullptr; }

    const char* rule = nullptr;
    bool young = false;
    bool memory_is_short = false;
    bool is_small = false;
  };

  struct Outcome {
    bool young = false;
    bool cancelled = false;
    bool was_small = false;      // As Decision::is_small said.
    bool was_too_large = false;  // For that.
    bool tracked = true;
    bool left_work = false;  // Finalizers, whose blocks only another cycle can reclaim.
    int64_t duration = 0;
    size_t live_bytes = 0;
    size_t reclaimed_bytes = 0;
    size_t finalizing_bytes = 0;  // The part of `live_bytes` that only newly due finalizers keep.
    size_t root_bytes = 0;        // Unmanaged memory that the cycle scanned.
    size_t ceiling_bytes = SIZE_MAX;  // What the memory limit leaves for the heap.
  };

  Decision Decide(const State& state);
  // `state` is that at the end of the cycle.
  void Learn(const Outcome& outcome, const State& state);

  // Decide has something new to say only when the heap reaches this size, or at this time.
  size_t trigger_bytes() const {
    return dormant_ ? 0
                    : std::max(is_small() ? live_bytes_ + kSmallNursery : trigger_bytes_,
                               least_bytes_ / 4 * 3);
  }
  int64_t next_look() const { return dormant_ ? kNever : looked_at_ + kIdleTime; }

  size_t assist_bytes() const {
    return std::max(is_small() ? live_bytes_ + 3 * kSmallNursery / 2 : assist_bytes_, least_bytes_);
  }
  // Decide also has something to say when State::malloc_bytes leaves this range: it has grown
  // enough for a cycle, or finalizers have lowered the level that growth is measured from.
  Range quiet_malloc_bytes() const {
    return {least_malloc_bytes_ - least_malloc_bytes_ / 8,
            least_malloc_bytes_ + std::max(kMinHeadroom, (least_malloc_bytes_ + live_bytes_) / 2)};
  }

  // And when State::weak_slots reaches this. Each dead one lengthens the final stop.
  size_t weak_slot_trigger() const {
    return weak_slots_ +
           std::max({kMinWeakSlots, weak_slots_ / 2, live_bytes_ / kLiveBytesPerWeakSlot});
  }

  // How much free memory to keep resident, because it is about to be used again.
  size_t reused_bytes() const {
    return dormant_ || idle_
               ? 0
               : std::max(reused_bytes_, least_bytes_ - std::min(least_bytes_, live_bytes_));
  }
  // The size that the heap will reach before the next cycle ends, if the host goes on as it has.
  size_t expected_bytes() const {
    return std::max(trigger_bytes(),
                    expects_survivors() ? goal_bytes_ : live_bytes_ + reused_bytes() / 4 * 3);
  }
  bool expects_survivors() const { return survival_ > kMaxYoungSurvival; }

 private:
  static constexpr size_t kMinHeadroom = 48 * kMiB;
  static constexpr size_t kMinNursery = 16 * kMiB;
  static constexpr size_t kSmallNursery = 3 * kMiB;
  static constexpr size_t kMinWeakSlots = 40'000, kLiveBytesPerWeakSlot = 2 * kKiB;
  static constexpr size_t kMaxNursery = 512 * kMiB;
  static constexpr double kGrowth = 0.55, kMaxGrowth = 1.25;
  static constexpr double kUsualNanosecondsPerByte = 0.8;
  static constexpr int kMaxPoorYoungCycles = 3;
  static constexpr double kMaxYoungSurvival = 0.5, kOnlyGrowing = 0.95;
  static constexpr int64_t kIdleTime = 500 * kMillisecond;
  static constexpr int64_t kTimer = 10 * kSecond;

  bool is_small() const {
    return may_be_small_ && cycles_until_small_ == 0 && live_bytes_ <= kSmallWorkBytes / 2 &&
           cancelled_in_a_row_ == 0;
  }
  void JudgeYoungCycle(const Outcome& outcome);
  void Plan(const Outcome& outcome);

  size_t trigger_bytes_ = kMinNursery;
  size_t assist_bytes_ = kMinHeadroom;
  size_t reused_bytes_ = kMinNursery;
  size_t goal_bytes_ = kMinHeadroom;
  size_t least_bytes_ = 0;
  size_t weak_slots_ = 0;          // After the last cycle.
  size_t least_malloc_bytes_ = 0;  // Since the last full cycle.
  bool may_be_small_ = false;
  int cycles_until_small_ = 0;
  int small_backoff_ = 4;
  size_t ceiling_bytes_ = SIZE_MAX;
  bool next_is_young_ = false;
  bool memory_is_short_ = false;

  size_t live_bytes_ = 0;
  size_t live_after_full_ = 0;
  size_t full_root_bytes_ = 0;
  double survival_ = 1;          // The surviving share of bytes added between the last two cycles.
  double bytes_per_second_ = 0;  // Allocated, less freed.
  int64_t full_duration_ = 0;
  int64_t young_duration_ = 0;
  int poor_young_cycles_ = 0;  // In a row.
  int young_backoff_ = 2;
  int fulls_before_young_ = 0;
  int cancelled_in_a_row_ = 0;

  int64_t cycle_ended_at_ = 0;
  int64_t full_ended_at_ = 0;
  int64_t looked_at_ = 0;
  uint64_t allocated_at_look_ = 0;
  // `allocated_bytes` at the last full cycle that found the host idle throughout. While it stays at
  // that value, the pacer is dormant.
  uint64_t allocated_at_quiet_full_ = 0;
  uint64_t allocated_at_decision_ = 0;
  uint64_t allocated_at_cycle_ = 0;
  bool uses_quotas_ = true;  // Most bytes granted between the last two cycles became blocks.
  bool left_work_ = false;
  bool idle_ = false;
  bool dormant_ = true;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_PACER_H_
