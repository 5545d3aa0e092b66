// Heaps whose layout in memory takes a cycle down its special paths.

#include <unistd.h>

#include <atomic>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "tests/api/fixture.h"

namespace tidemark {

namespace {

struct Link {
  Link* next;
  Link* young;
};

// Sizes take turns along the list, so no block points into its own span.
TEST_F(Api, AListThatHopsBetweenSpansKeepsItsLinksAndTheirYoungBlocks) {
  constexpr size_t kLinks = 20'000;
  Link* volatile first = nullptr;
  for (size_t i = 0; i < kLinks; ++i) {
    first = new (tidemark_alloc(region_, 24 + 16 * (i % 5))) Link{first, nullptr};
  }
  Collect();
  for (Link* link = first; link != nullptr; link = link->next) {
    link->young = static_cast<Link*>(tidemark_alloc(region_, 150));
  }
  // Here the links grow old, and only remembered cards lead to their young blocks afterwards.
  Collect();
  Collect(tidemark_collect_young);
  size_t whole = 0;
  for (Link* link = first; link != nullptr; link = link->next) {
    whole += Hidden(link).allocated() && Hidden(link->young).allocated() ? 1 : 0;
  }
  EXPECT_EQ(whole, kLinks);
}

// The final stop walks a wide heap in shares.
TEST_F(Api, StoresAllOverAWideHeapKeepTheirBlocks) {
  constexpr size_t kHolderBytes = 24 << 20;
  std::vector<void* volatile*> holders(24);
  for (auto& holder : holders) {
    holder = static_cast<void**>(tidemark_alloc(region_, kHolderBytes));
  }
  std::atomic<bool> done = false;
  size_t lost = 0;
  std::thread mover([&] {
    std::mt19937 random(1);
    std::vector<Hidden> held(holders.size());
    while (!done) {
      const size_t index = random() % holders.size();
      void* volatile& slot = holders[index][kHolderBytes / sizeof(void*) - 1];
      if (slot != nullptr && !held[index].allocated()) ++lost;
      Apart([&] {
        slot = tidemark_alloc(region_, 24);
        held[index] = Hidden(slot);
      });
      WipeDeadFrames();
      usleep(20);  // A thread that waits leaves its core to the workers.
    }
  });
  for (int cycle = 0; cycle < 20; ++cycle) Collect(tidemark_collect_young);
  done = true;
  mover.join();
  EXPECT_EQ(lost, 0);
}

TEST_F(Api, GapsBetweenOldBlocksAreFilledOnlyAfterAFullCycle) {
  constexpr size_t kBytes = 1000, kBlocks = 512;
  void* const ballast = tidemark_alloc_leaf(region_, 16 << 20);
  Collect();
  if (LastMarking() != "tracked") GTEST_SKIP() << "there are no young cycles";
  std::vector<void*> kept;
  std::set<uintptr_t> inverted_gaps;
  for (size_t i = 0; i < kBlocks; ++i) {
    kept.push_back(tidemark_alloc(region_, kBytes));
    inverted_gaps.insert(~reinterpret_cast<uintptr_t>(New(kBytes).get()));
  }
  const auto gaps_filled = [&] {
    size_t filled = 0;
    for (size_t i = 0; i < kBlocks; ++i) {
      filled += inverted_gaps.count(~reinterpret_cast<uintptr_t>(New(kBytes).get()));
    }
    return filled;
  };
  Collect(tidemark_collect_young);
  Collect(tidemark_collect_young);
  EXPECT_EQ(gaps_filled(), 0);
  Collect();
  EXPECT_GT(gaps_filled(), kBlocks / 2);
  tidemark_keep_alive(ballast);
}

}  // namespace

}  // namespace tidemark
