#ifndef TIDEMARK_TESTS_API_FIXTURE_H_
#define TIDEMARK_TESTS_API_FIXTURE_H_

#include <gtest/gtest.h>

#include <cerrno>
#include <cstdint>

#include "tests/support/built_in.h"

namespace tidemark {

// An address that keeps nothing alive.
class Hidden {
 public:
  Hidden() = default;
  explicit Hidden(const void* block) : inverted_(~reinterpret_cast<uintptr_t>(block)) {}

  template <typename T = void>
  T* get() const {
    return reinterpret_cast<T*>(~inverted_);
  }
  [[gnu::noinline]] bool allocated() const { return IsAllocatedManaged(~inverted_); }

 private:
  volatile uintptr_t inverted_ = ~uintptr_t{0};
};

// Runs `work` in frames that are dead afterwards, so that the caller's hold no stale pointer.
template <typename Work>
[[gnu::noinline]] auto Apart(Work work) {
  return work();
}

[[gnu::noinline]] inline void WipeDeadFrames() {
  char frames[16 << 10];
  explicit_bzero(&frames[0], sizeof(frames));
}

// Frames of the library's lie where those of Apart were, and do not write all their words.
[[gnu::always_inline]] inline void Collect(int (*collect)() = tidemark_collect) {
  WipeDeadFrames();
  if (collect() != 0) ADD_FAILURE() << "a cycle was cancelled";
}

inline tidemark_stats Stats() {
  tidemark_stats stats{};
  tidemark_stats_get(&stats, sizeof(stats));
  return stats;
}

class Api : public testing::Test {
 protected:
  void TearDown() override { tidemark_region_unregister(region_); }

  Hidden New(size_t bytes = 24) {
    return Apart([&] { return Hidden(tidemark_alloc(region_, bytes)); });
  }

  tidemark_region* region_ = tidemark_region_register("test", 0, 0);
};

#define EXPECT_FAILS(call, failure, error)                                                \
  do {                                                                                    \
    errno = 0;                                                                            \
    EXPECT_TRUE((call) == (failure) && errno == (error)) << #call << ": errno " << errno; \
  } while (false)

}  // namespace tidemark

#endif  // TIDEMARK_TESTS_API_FIXTURE_H_
