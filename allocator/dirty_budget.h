#ifndef TIDEMARK_ALLOCATOR_DIRTY_BUDGET_H_
#define TIDEMARK_ALLOCATOR_DIRTY_BUDGET_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "allocator/geometry.h"
#include "base/os.h"
#include "base/relaxed.h"

namespace tidemark {

// Decides how much freed memory may stay resident (dirty). No background thread purges it later, so
// the limit starts low: 8 MiB, or a sixteenth of the used memory plus an "earned" allowance. The
// allowance grows when purged memory is needed again within a second (a "regret"), and halves every
// 10 s. There is no lock: races only blur the estimate.
class DirtyBudget {
 public:
  static constexpr size_t kFloorBytes = 8 * kMiB;
  static constexpr size_t kMaxEarnedBytes = 256 * kMiB;
  // Regretting 10 MiB earns 40 MiB, since the heap's next swing in size is likely to be wider.
  static constexpr size_t kEarnedPerRegret = 4;
  static constexpr int64_t kSoon = kSecond;
  static constexpr int64_t kHalfLife = 10 * kSecond;

  size_t Limit(size_t used_bytes) const {
    return std::max(floor_.get(), earned_.get() + used_bytes / 16);
  }

  // For a heap that knows how much memory it is about to reuse.
  void SetFloor(size_t bytes) { floor_.set(bytes); }

  void OnPurged(size_t bytes, int64_t now) {
    if (now - purged_at_.exchange(now) > kSoon) recently_purged_.set(0);
    // Over 256 MiB was purged in one burst and not needed again. Assume that the heap is shrinking
    // permanently, and drop the allowance.
    if (recently_purged_.add(bytes) > kMaxEarnedBytes) earned_.set(0);
  }

  void OnFreshMemory(size_t bytes, int64_t now) {
    const size_t purged = recently_purged_.get();
    const size_t regretted = now - purged_at_.get() > kSoon ? purged : std::min(bytes, purged);
    recently_purged_.set(purged - regretted);
    if (now - purged_at_.get() > kSoon) return;
    earned_.set(std::min(kMaxEarnedBytes,
                         std::max(earned_.get(), kFloorBytes) + kEarnedPerRegret * regretted));
    earned_at_.set(now);
  }

  // The heap takes fresh memory although some is dirty, which is then of the wrong shape. Returns
  // how much of that to purge in exchange, so that the process does not grow. To bound the page
  // faults, it exchanges no more than a quarter of the heap between two half-lives.
  size_t ToExchange(size_t fresh_bytes, size_t dirty_bytes, size_t used_bytes) const {
    const size_t kept = std::max(kExchangeSlack, used_bytes / 64) + earned_.get();
    return dirty_bytes > kept && exchanged_.get() < used_bytes / 4
               ? std::min(fresh_bytes, dirty_bytes - kept)
               : 0;
  }
  void OnExchanged(size_t bytes) { exchanged_.add(bytes); }

  void Decay(int64_t now) {
    const int64_t half_lives = (now - earned_at_.get()) / kHalfLife;
    if (half_lives <= 0) return;
    earned_.set(earned_.get() >> std::min<int64_t>(half_lives, 63));
    exchanged_.set(0);
    earned_at_.set(now);
  }

  bool purged_recently() const { return recently_purged_.get() != 0; }

 private:
  static constexpr size_t kExchangeSlack = 512 * kKiB;

  Relaxed<size_t> floor_{kFloorBytes};
  Relaxed<size_t> earned_;
  Relaxed<size_t> recently_purged_;
  Relaxed<size_t> exchanged_;
  Relaxed<int64_t> purged_at_;
  Relaxed<int64_t> earned_at_;
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_DIRTY_BUDGET_H_
