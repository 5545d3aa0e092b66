#ifndef TIDEMARK_BENCH_SUPPORT_CLOCK_H_
#define TIDEMARK_BENCH_SUPPORT_CLOCK_H_

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <utility>

namespace tidemark::bench {

inline double NowMs() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

// How long the hypervisor has kept this machine's cores from running, in all. It moves in steps of
// 10 ms.
inline double StolenMs() {
  // Without stdio's streams, which would allocate.
  std::array<char, 256> line{};
  const int file = open("/proc/stat", O_RDONLY | O_CLOEXEC);
  double ticks = 0;
  if (read(file, line.data(), line.size() - 1) > 0)
    std::sscanf(line.data(), "cpu %*u %*u %*u %*u %*u %*u %*u %lf", &ticks);
  close(file);
  return ticks * 1e3 / static_cast<double>(sysconf(_SC_CLK_TCK));
}

// The longest gap between two ticks of one thread. With a tick every few microseconds of work, that
// is the stall that the program sees: stops, allocation waits, page faults and the scheduler.
class StallMeter {
 public:
  void Tick() {
    const double now_ms = NowMs(), gap_ms = now_ms - last_ms_;
    longest_ms_ = std::max(longest_ms_, gap_ms);
    last_ms_ = now_ms;
    if (gap_ms < kLongGapMs && now_ms < read_at_ms_ + kReadEveryMs) return;
    const double stolen_before_ms = std::exchange(stolen_ms_, StolenMs());
    longest_own_ms_ = std::max(longest_own_ms_, gap_ms - (stolen_ms_ - stolen_before_ms));
    read_at_ms_ = last_ms_ = NowMs();
  }

  double longest_ms() const { return longest_ms_; }
  // The longest once the time that was stolen in or just before each gap is taken off.
  double longest_own_ms() const { return longest_own_ms_; }

 private:
  static constexpr double kLongGapMs = 0.5, kReadEveryMs = 10;

  double stolen_ms_ = StolenMs();
  double last_ms_ = NowMs();
  double read_at_ms_ = last_ms_;
  double longest_ms_ = 0;
  double longest_own_ms_ = 0;
};

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_SUPPORT_CLOCK_H_
