// Heaps whose layout in memory takes a cycle down its special paths.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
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

// More than a thread has slots for, so that their cursors displace each other.
TEST_F(Api, ThousandsOfLayoutsInTurnGetBlocksOfTheirOwn) {
  std::vector<const tidemark_layout*> layouts(5000);
  std::vector<Hidden> last(layouts.size());
  const size_t offset = 0;
  for (const tidemark_layout*& layout : layouts)
    layout = tidemark_layout_register("", 24, &offset, 1);
  Apart([&] {
    size_t adjacent = 0;
    for (size_t step = 0; step < 50 * layouts.size(); ++step) {
      const size_t i = step % layouts.size();
      char* block = static_cast<char*>(tidemark_alloc_typed(region_, layouts[i], 1));
      adjacent += block - 32 == last[i].get() ? 1 : 0;
      last[i] = Hidden(block);
    }
    EXPECT_EQ(adjacent, 49 * layouts.size());
    tidemark_region_stats stats{};
    tidemark_region_stats_get(region_, &stats, sizeof(stats));
    EXPECT_LT(stats.used_bytes, layouts.size() * 4096);
  });
  Collect();
  EXPECT_LT(std::ranges::count_if(last, &Hidden::allocated), 10);
}

// In a snapshot's cycle, they come from spans that it has condemned.
TEST_F(Api, BlocksThatFillGapsDuringACycleAreKept) {
  std::vector<void*> kept;
  for (size_t i = 0; i < 400'000; ++i) {
    if (void* block = tidemark_alloc(region_, 24); i % 16 == 0) kept.push_back(block);
  }
  Collect();
  std::atomic<bool> done = false;
  Link* volatile first = nullptr;
  size_t links = 0;
  std::thread filler([&] {
    for (; !done; ++links) {
      first = new (tidemark_alloc(region_, 24)) Link{first, nullptr};
      if (links % 64 == 0) usleep(20);
    }
  });
  for (int cycle = 0; cycle < 10; ++cycle) Collect();
  done = true;
  filler.join();
  for (Link* link = first; links != 0 && Hidden(link).allocated(); link = link->next) --links;
  EXPECT_EQ(links, 0);
}

// The final stop knows only the mappings that the last pass saw.
TEST_F(Api, APointerThatMovesFromOneNewMappingToTheNextKeepsItsBlock) {
  std::atomic<bool> done = false;
  size_t lost = 0;
  std::thread mover([&] {
    constexpr size_t kBytes = 64 << 10, kPlaces = 4096;
    const auto map = [](void* at, size_t bytes, int flags) {
      return static_cast<char*>(
          mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
    };
    // The far end of a hole, where no other thread's mapping will be put.
    char* const hole = map(nullptr, 4 * kPlaces * kBytes, MAP_NORESERVE);
    munmap(hole, 4 * kPlaces * kBytes);
    char* holder = nullptr;
    Hidden held;
    for (size_t step = 0; !done; ++step) {
      if (holder != nullptr) {
        lost += held.allocated() ? 0 : 1;
        munmap(holder, kBytes);
      }
      holder = map(hole + step % kPlaces * kBytes, kBytes, MAP_FIXED_NOREPLACE);
      Apart([&] {
        held = Hidden(tidemark_alloc(region_, 24));
        *reinterpret_cast<void* volatile*>(holder) = held.get();
      });
      WipeDeadFrames();
      usleep(20);
    }
    munmap(holder, kBytes);
  });
  for (int cycle = 0; cycle < 20; ++cycle) Collect();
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
