#ifndef TIDEMARK_BASE_RELAXED_H_
#define TIDEMARK_BASE_RELAXED_H_

#include <atomic>

namespace tidemark {

// A number that threads share but that publishes nothing else: a statistic, a threshold or a hint.
// Every access is relaxed, since a stale value can only delay a decision.
template <typename T>
class Relaxed {
 public:
  constexpr Relaxed() = default;
  constexpr explicit Relaxed(T value) : value_(value) {}

  T get() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }
  T exchange(T value) { return value_.exchange(value, std::memory_order_relaxed); }
  // `add` and `subtract` return the new value.
  T add(T amount) { return value_.fetch_add(amount, std::memory_order_relaxed) + amount; }
  T subtract(T amount) { return value_.fetch_sub(amount, std::memory_order_relaxed) - amount; }

  // These two return the old value.
  T SetBits(T bits) { return value_.fetch_or(bits, std::memory_order_relaxed); }
  T ClearBits(T bits) { return value_.fetch_and(~bits, std::memory_order_relaxed); }
  // True if this call is the one that set it.
  bool TrySetBit(unsigned index) {
    const T bit = T{1} << index;
    return (get() & bit) == 0 && (value_.fetch_or(bit, std::memory_order_relaxed) & bit) == 0;
  }

 private:
  std::atomic<T> value_{};
};

}  // namespace tidemark

#endif  // TIDEMARK_BASE_RELAXED_H_
