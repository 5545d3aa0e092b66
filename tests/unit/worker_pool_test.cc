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
  std::atomic<size_t> cores = 0;
  // The first job may come before the worker is ready to be moved.
  for (int job = 0; job < 2; ++job) {
    cores = 0;
    pool.Run(2, [&](size_t worker) {
      if (worker != 0) cores = os::CoreCount();
      while (cores == 0) os::Yield();
    });
  }
  pool.Stop();
  EXPECT_EQ(cores, os::CoreCount());
}

}  // namespace
}  // namespace tidemark
