#ifndef TIDEMARK_BENCH_SUPPORT_CLOCK_H_
#define TIDEMARK_BENCH_SUPPORT_CLOCK_H_

#include <ctime>

namespace tidemark::bench {

inline double NowMs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

// The longest gap between two ticks of one thread. With a tick every few microseconds of work, that
// is the stall that the program sees: stops, allocation waits, page faults and the scheduler.
class StallMeter {
 public:
  void Tick() {
    const double now_ms = NowMs();
    if (now_ms - last_ms_ > longest_ms_) longest_ms_ = now_ms - last_ms_;
    last_ms_ = now_ms;
  }

  double longest_ms() const { return longest_ms_; }

 private:
  double last_ms_ = NowMs();
  double longest_ms_ = 0;
};

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_SUPPORT_CLOCK_H_
