#ifndef TIDEMARK_BENCH_SUPPORT_RANDOM_H_
#define TIDEMARK_BENCH_SUPPORT_RANDOM_H_

#include <cstddef>
#include <cstdint>

namespace tidemark::bench {

// A linear congruential generator: cheap enough not to hide the allocator's own time.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed * 0x9e3779b97f4a7c15 + 1) {}

  // `bound` is at most 2^32.
  size_t Below(size_t bound) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return ((state_ >> 32) * bound) >> 32;
  }

  // A size from `smallest` to below `smallest << doublings`, each doubling as likely as any other.
  size_t Size(size_t smallest, size_t doublings) {
    const size_t base = smallest << Below(doublings);
    return base + Below(base);
  }

 private:
  uint64_t state_;
};

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_SUPPORT_RANDOM_H_
