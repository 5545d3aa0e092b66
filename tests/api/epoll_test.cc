#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <thread>
#include <vector>

#include "tests/api/fixture.h"

namespace tidemark {

namespace {

void StayOn(int core) {
  cpu_set_t cores{};
  CPU_SET(core, &cores);
  sched_setaffinity(0, sizeof(cores), &cores);
}

class Epoll : public Api {
 protected:
  ~Epoll() override {
    for (const int descriptor : descriptors_) close(descriptor);
    close(epoll_);
  }

  int NewWritableDescriptor() { return descriptors_.emplace_back(eventfd(0, 0)); }

  [[gnu::noinline]] int Arm(int operation, int descriptor, uint32_t events, Hidden block) const {
    epoll_event event{events | EPOLLONESHOT, {block.get()}};
    return epoll_ctl(epoll_, operation, descriptor, &event);
  }

  const int epoll_ = epoll_create1(0);
  std::vector<int> descriptors_;
};

TEST_F(Epoll, DataThatAWokenThreadPutsInPlaceAtOnceIsKept) {
  std::vector<Hidden> blocks;
  const int core = sched_getcpu();
  for (int round = 0; round < 10; ++round) {
    const int descriptor = NewWritableDescriptor();
    const Hidden first = New(), second = blocks.emplace_back(New());
    std::thread woken([&] {
      StayOn(core);
      epoll_event event;
      EXPECT_EQ(epoll_wait(epoll_, &event, 1, -1), 1);
      EXPECT_EQ(Arm(EPOLL_CTL_MOD, descriptor, EPOLLIN, second), 0);
    });
    // It loses its core to the thread that it wakes, before its call has returned.
    std::thread([&] {
      StayOn(core);
      const sched_param no_priority{};
      sched_setscheduler(0, SCHED_IDLE, &no_priority);
      usleep(1000);
      EXPECT_EQ(Arm(EPOLL_CTL_ADD, descriptor, EPOLLOUT, first), 0);
    }).join();
    woken.join();
  }
  Collect();
  EXPECT_TRUE(std::all_of(blocks.begin(), blocks.end(), std::mem_fn(&Hidden::allocated)));
}

TEST_F(Epoll, ACallThatFailsLeavesTheEarlierData) {
  const int descriptor = NewWritableDescriptor();
  const Hidden kept = New(), refused = New();
  ASSERT_EQ(Arm(EPOLL_CTL_ADD, descriptor, EPOLLIN, kept), 0);
  EXPECT_FAILS(Arm(EPOLL_CTL_ADD, descriptor, EPOLLIN, refused), -1, EEXIST);
  EXPECT_FAILS(epoll_ctl(epoll_, EPOLL_CTL_MOD, descriptor, nullptr), -1, EFAULT);
  Collect();
  EXPECT_TRUE(kept.allocated());
  EXPECT_FALSE(refused.allocated());
}

TEST_F(Epoll, RemovedDataKeepsNothingThoughItsTableHasGrown) {
  std::vector<Hidden> blocks;
  for (int i = 0; i < 500; ++i) {
    ASSERT_EQ(Arm(EPOLL_CTL_ADD, NewWritableDescriptor(), EPOLLIN, blocks.emplace_back(New())), 0);
  }
  for (const int descriptor : descriptors_) epoll_ctl(epoll_, EPOLL_CTL_DEL, descriptor, nullptr);
  Collect();
  EXPECT_TRUE(std::none_of(blocks.begin(), blocks.end(), std::mem_fn(&Hidden::allocated)));
}

}  // namespace

}  // namespace tidemark
