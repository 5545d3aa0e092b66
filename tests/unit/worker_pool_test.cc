#include "host/threads/worker_pool.h"

#include <gtest/gtest.h>

#include <atomic>

#include "base/os.h"

namespace tidemark {
namespace {

TEST(WorkerPoolTest, AWorkerThatIsLateForOneJobStaysOutOfANarrowerOne) {
  WorkerPool pool;
  pool.Start(2);
  std::atomic<int> intruders = 0;
  for (int round = 0; round < 2000; ++round) {
    pool.Run(2, [](size_t) {});
    pool.Run(1, [&](size_t worker) {
      if (worker != 0) ++intruders;
      os::Sleep(20 * kMicrosecond);
    });
  }
  pool.Stop();
  EXPECT_EQ(intruders, 0);
}

TEST(WorkerPoolTest, AWorkerMayUseEveryCoreAgainOnceItIsAwake) {
  WorkerPool pool;
  pool.Start(2);
  std::atomic<bool> is_awake = false;
  std::atomic<size_t> cores = 0;
  pool.Run(2, [&](size_t worker) {
    if (worker == 0) is_awake = true;
    while (worker == 0 ? cores == 0 : !is_awake) os::Yield();
    if (worker != 0) cores = os::CoreCount();
  });
  pool.Stop();
  EXPECT_EQ(cores, os::CoreCount());
}

}  // namespace
}  // namespace tidemark
