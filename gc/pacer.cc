#include "gc/pacer.h"

#include <algorithm>
#include <utility>

namespace tidemark {

namespace {

// Cycles started by the "idle" and "timer" rules may take 1/20 and 1/100 of a core.
constexpr int64_t kIdleShare = 20, kTimerShare = 100;

double Seconds(int64_t time) { return static_cast<double>(time) / kSecond; }

size_t Scale(size_t bytes, double factor) {
  return static_cast<size_t>(static_cast<double>(bytes) * factor);
}

double Ratio(size_t part, size_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<size_t>(whole, 1));
}

}  // namespace

Pacer::Decision Pacer::Decide(const State& state) {
  least_bytes_ = std::min(state.least_bytes, ceiling_bytes_ / 2);
  may_be_small_ = state.may_be_small && least_bytes_ <= kSmallNursery;
  least_malloc_bytes_ = least_malloc_bytes_ == 0
                            ? state.malloc_bytes
                            : std::min(least_malloc_bytes_, state.malloc_bytes);
  if (dormant_ && state.allocated_bytes == allocated_at_quiet_full_ && !left_work_) return {};
  if (std::exchange(dormant_, false)) {
    looked_at_ = state.now;
    allocated_at_look_ = state.allocated_bytes;
    if (full_ended_at_ == 0) cycle_ended_at_ = full_ended_at_ = state.now;
  }
  allocated_at_decision_ = state.allocated_bytes;
  idle_ = false;
  const bool young = next_is_young_ && state.young_possible && !memory_is_short_;
  if (state.malloc_bytes >= quiet_malloc_bytes().end) return {"malloc"};
  if (state.used_bytes >= trigger_bytes() && is_small())
    return {.rule = "small", .is_small = full_duration_ != 0};  // The first cycle finds out.
  if (state.used_bytes >= trigger_bytes()) {
    return {memory_is_short_ ? "memory" : young ? "allocation" : "growth", young, memory_is_short_};
  }
  if (state.weak_slots >= weak_slot_trigger()) return {"links", young};
  if (state.region_near_limit && cancelled_in_a_row_ == 0) return {"limit", young};
  if (state.now < looked_at_ + kIdleTime) return {};

  looked_at_ = state.now;
  idle_ = std::exchange(allocated_at_look_, state.allocated_bytes) == state.allocated_bytes;
  if (state.needs_allocation && idle_) {
    allocated_at_quiet_full_ = state.allocated_bytes;
    left_work_ = false;
  }
  if (state.allocated_bytes == allocated_at_quiet_full_ && !left_work_) {
    dormant_ = true;
    return {};
  }
  const int64_t since_full = state.now - full_ended_at_;
  if (idle_ && since_full >= kIdleShare * full_duration_) return {"idle"};
  if (since_full >= std::max(kTimer, kTimerShare * full_duration_)) return {"timer"};
  return {};
}

void Pacer::Learn(const Outcome& outcome, const State& state) {
  const int64_t interval = state.now - std::exchange(cycle_ended_at_, state.now);
  weak_slots_ = state.weak_slots;
  // The trigger may have been reached by cursors' quotas alone.
  const bool was_wasted = outcome.was_small && outcome.reclaimed_bytes < kSmallNursery / 3;
  cycles_until_small_ = outcome.was_too_large || was_wasted
                            ? std::exchange(small_backoff_, std::min(4 * small_backoff_, 1 << 20))
                            : std::max(0, cycles_until_small_ - 1);
  if (!outcome.young) {
    least_malloc_bytes_ = state.malloc_bytes;
    full_ended_at_ = state.now;
    full_duration_ = outcome.duration;
    left_work_ = outcome.left_work;
    // A busy host can make garbage without allocating, so only an idle cycle allows going dormant.
    if (idle_ && state.allocated_bytes == allocated_at_decision_) {
      allocated_at_quiet_full_ = state.allocated_bytes;
    }
  }
  if (outcome.cancelled) {
    // The cause may persist, so back off: retry after 8 MiB, doubling up to 256 MiB. From the third
    // failure on, stop throttling the host, since that would not help.
    cancelled_in_a_row_ = std::min(cancelled_in_a_row_ + 1, 6);
    trigger_bytes_ = state.used_bytes + (kMinNursery / 4 << cancelled_in_a_row_);
    assist_bytes_ = cancelled_in_a_row_ > 2 ? SIZE_MAX : trigger_bytes_ + kMinHeadroom;
    next_is_young_ = false;
    return;
  }
  cancelled_in_a_row_ = 0;

  const size_t before = std::exchange(live_bytes_, outcome.live_bytes);
  const size_t at_stop = outcome.live_bytes + outcome.reclaimed_bytes;
  const size_t added = at_stop - std::min(at_stop, before);
  survival_ = Ratio(
      outcome.live_bytes - std::min(outcome.live_bytes, before + outcome.finalizing_bytes), added);
  const uint64_t granted =
      state.allocated_bytes - std::exchange(allocated_at_cycle_, state.allocated_bytes);
  uses_quotas_ = granted < added + added / 4;
  const double rate = static_cast<double>(added) / Seconds(std::max(interval, kMillisecond));
  bytes_per_second_ = std::max(rate, (rate + bytes_per_second_) / 2);
  if (outcome.young) {
    JudgeYoungCycle(outcome);
  } else {
    live_after_full_ = outcome.live_bytes;
    full_root_bytes_ = outcome.root_bytes;
    fulls_before_young_ = std::max(0, fulls_before_young_ - 1);
  }
  Plan(outcome);
}

// A young cycle pays if it reclaims at least half as many bytes per second as a full one would.
// After three in a row that do not, young cycles pause for 2 full cycles, then 4, up to 16.
void Pacer::JudgeYoungCycle(const Outcome& outcome) {
  young_duration_ = outcome.duration;
  if (outcome.reclaimed_bytes < kMinNursery / 2 && survival_ <= kMaxYoungSurvival) return;
  const double full_yield =
      Ratio(goal_bytes_ - std::min(goal_bytes_, live_after_full_), full_duration_);
  const bool paid = Ratio(outcome.reclaimed_bytes, outcome.duration) >= full_yield / 2;
  // One poor cycle may be chance, but not if it takes over 200 ms and half a full cycle's time.
  const bool hopeless =
      !paid && outcome.duration > std::max(full_duration_ / 2, 200 * kMillisecond);
  poor_young_cycles_ = hopeless ? kMaxPoorYoungCycles : paid ? 0 : poor_young_cycles_ + 1;
  if (poor_young_cycles_ == 0) young_backoff_ = 2;
  if (poor_young_cycles_ < kMaxPoorYoungCycles) return;
  fulls_before_young_ = young_backoff_;
  young_backoff_ = std::min(2 * young_backoff_, 16);
}

// Sets the goal, and the kind and trigger of the next cycle.
//
// The goal is what the last full cycle kept, plus 55% to 125% (at least 24 or 48 MiB), capped by
// the ceiling but always above what is live. The next cycle is young if few new blocks survive and
// enough room is left; otherwise it is full.
//
// With 800 MiB live, few roots and fast marking, the goal is 1,240 MiB. A young cycle would start
// at 900 MiB, after a nursery of 1/8. If the host allocates 80 MiB during a full cycle, the runway
// is 1.25 * 80 MiB, so a full cycle would start at 1,140 MiB.
void Pacer::Plan(const Outcome& outcome) {
  const size_t live = outcome.live_bytes;
  ceiling_bytes_ = outcome.ceiling_bytes;
  // A heap that is slow to mark, or that has no young cycles, is worth more room.
  const double slowness =
      Ratio(full_duration_, live_after_full_ + kMinHeadroom) / kUsualNanosecondsPerByte;
  // But no more than keeps the collector busy for two thirds of the time.
  const double enough = 1.5 * bytes_per_second_ * Seconds(full_duration_) /
                        static_cast<double>(live_after_full_ + kMinHeadroom);
  const double growth = outcome.tracked
                            ? std::clamp(std::min(kGrowth * slowness, enough), kGrowth, kMaxGrowth)
                            : kMaxGrowth;
  const size_t headroom = Scale(live_after_full_ + full_root_bytes_ / 2, growth);
  // With so little to mark, tracked cycles are cheap enough to have twice as often. They are not if
  // each retires thousands of cursors that have hardly been used.
  const size_t divisor =
      outcome.tracked && uses_quotas_ && live_after_full_ + full_root_bytes_ < kMinNursery ? 2 : 1;
  // While a small heap only grows, cycles are wasted.
  const size_t least_headroom =
      std::clamp(survival_ > kOnlyGrowing ? 4 * live : 0, kMinHeadroom / divisor, 3 * kMinHeadroom);
  const size_t least_goal = live + std::max(kMinNursery / 4, live / 16);
  goal_bytes_ =
      std::min(live_after_full_ + std::max(least_headroom, headroom), outcome.ceiling_bytes);
  goal_bytes_ = std::max(goal_bytes_, least_goal);
  memory_is_short_ = !outcome.young && least_goal + live / 16 > outcome.ceiling_bytes;

  const size_t room = goal_bytes_ - live;
  const auto runway = [&](int64_t duration) {
    return static_cast<size_t>(1.25 * bytes_per_second_ * Seconds(duration));
  };
  const size_t full_runway = std::min(runway(full_duration_), room / 2);
  const size_t nursery = std::clamp(live_after_full_ / 8, kMinNursery / divisor, kMaxNursery);
  // What survives a young cycle stays until a full one, which needs room to run.
  next_is_young_ = outcome.tracked && fulls_before_young_ == 0 &&
                   survival_ <= (outcome.young ? kMaxYoungSurvival : kOnlyGrowing) &&
                   room >= (goal_bytes_ - std::min(goal_bytes_, live_after_full_)) / 2 &&
                   room >= 3 * nursery / 2;
  trigger_bytes_ = next_is_young_ ? live + nursery : goal_bytes_ - full_runway;
  assist_bytes_ = goal_bytes_;
  reused_bytes_ =
      std::min(room, next_is_young_ ? nursery + runway(young_duration_) + nursery / 4 : room);
}

}  // namespace tidemark
