#include <linux/io_uring.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/api/fixture.h"

namespace tidemark {

namespace {

void* volatile global_root;

void Store(void* slot, Hidden block, uintptr_t added = 0) {
  Apart([&] {
    *static_cast<volatile uintptr_t*>(slot) = reinterpret_cast<uintptr_t>(block.get()) + added;
  });
}

void Root(Hidden block) { Store(const_cast<void**>(&global_root), block); }

void Link(Hidden from, size_t word, Hidden to) {
  Apart([&] { from.get<void*>()[word] = to.get(); });
}

TEST_F(Api, ReclaimsWhatIsUnreachableInEveryPageType) {
  for (const size_t bytes : {0, 24, 3000, 100'000, 1'000'000, 10'000'000}) {
    const Hidden kept = New(bytes), lost = New(bytes);
    Root(kept);
    Collect();
    EXPECT_TRUE(kept.allocated()) << bytes;
    EXPECT_FALSE(lost.allocated()) << bytes;
  }
}

TEST_F(Api, InteriorEndAndTaggedPointersKeepTheirBlockAndNotItsNeighbour) {
  for (const uintptr_t added : {uintptr_t{7}, uintptr_t{32}, uintptr_t{0xbeef} << 48}) {
    const Hidden kept = New(32), neighbour = New(32);
    Store(const_cast<void**>(&global_root), kept, added);
    Collect();
    EXPECT_TRUE(kept.allocated()) << added;
    EXPECT_FALSE(neighbour.allocated()) << added;
  }
}

TEST_F(Api, BlocksAreZeroedWhenReused) {
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(Apart([&] {
      bool zeroed = true;
      for (const size_t bytes : {40, 5000, 600'000, 40, 40}) {
        auto* block = static_cast<char*>(tidemark_alloc(region_, bytes));
        zeroed = zeroed && std::count(block, block + bytes, 0) == static_cast<long>(bytes);
        std::memset(block, 0x5a, bytes);
      }
      return zeroed;
    }));
    Collect();
  }
}

TEST_F(Api, LeavesAndPreciseBlocksHoldOnlyWhatTheySay) {
  const size_t second = 8;
  const tidemark_layout* pair = tidemark_layout_register("pair", 16, &second, 1);
  const tidemark_layout* tailed = tidemark_layout_register_tail(
      "tailed", tidemark_layout_register("size", 8, nullptr, 0), pair);
  for (const size_t count : {1, 20, 200, 20'000}) {
    for (const size_t header_words : {0, 1}) {
      const Hidden holder = Apart([&] {
        return Hidden(tidemark_alloc_typed(region_, header_words != 0 ? tailed : pair, count));
      });
      const Hidden by_number = New(), by_pointer = New();
      Link(holder, header_words + 2 * count - 2, by_number);
      Link(holder, header_words + 2 * count - 1, by_pointer);
      Root(holder);
      Collect();
      EXPECT_TRUE(by_pointer.allocated() && !by_number.allocated()) << count << " " << header_words;
    }
  }
  const Hidden leaf = Apart([&] { return Hidden(tidemark_alloc_leaf(region_, 8)); }),
               target = New();
  Link(leaf, 0, target);
  Root(leaf);
  Collect();
  EXPECT_TRUE(leaf.allocated() && !target.allocated());
}

TEST_F(Api, AMallocBlockIsARootUntilItIsFreed) {
  for (const size_t bytes : {64, 20'000, 3'000'000}) {
    auto* holder = static_cast<char*>(std::calloc(1, bytes));
    const Hidden held = New();
    Store(holder + bytes - 8, held);
    Collect();
    Collect();
    EXPECT_TRUE(held.allocated()) << bytes;
    std::free(holder);
    Collect();
    EXPECT_FALSE(held.allocated()) << bytes;
  }
}

TEST_F(Api, SharedMemoryCountsOnlyWhileItIsRegistered) {
  void* memory = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const Hidden held = New();
  Store(memory, held);
  ASSERT_EQ(tidemark_roots_register(memory, 4096), 0);
  EXPECT_FAILS(tidemark_roots_exclude(static_cast<char*>(memory) + 8, 8), -1, EINVAL);
  Collect();
  EXPECT_TRUE(held.allocated());
  ASSERT_EQ(tidemark_roots_unregister(memory), 0);
  Collect();
  EXPECT_FALSE(held.allocated());
  munmap(memory, 4096);
}

TEST_F(Api, GeneratedCodeHoldsPointersAtAnyAlignmentAlsoWhileItIsPatched) {
  auto* code = static_cast<char*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const Hidden held = New();
  Root(held);
  Apart([&] { std::memcpy(code + 3, const_cast<void**>(&global_root), sizeof(void*)); });
  Collect();
  global_root = nullptr;
  for (const int protection : {PROT_READ | PROT_EXEC, PROT_READ | PROT_WRITE}) {
    ASSERT_EQ(mprotect(code, 4096, protection), 0);
    Collect();
    Collect();
    EXPECT_TRUE(held.allocated()) << protection;
  }
  munmap(code, 4096);
}

TEST_F(Api, AnExclusionEndsWhenItsMemoryIsFreed) {
  void* buffer = std::calloc(1, 20'000);
  const Hidden address(buffer), ignored = New();
  ASSERT_EQ(tidemark_roots_exclude(buffer, 20'000), 0);
  Store(static_cast<char*>(buffer) + 10'000, ignored);
  Collect();
  EXPECT_FALSE(ignored.allocated());
  std::free(buffer);
  EXPECT_FAILS(tidemark_roots_unregister(address.get()), -1, EINVAL);
}

TEST_F(Api, PinsAreCountedAndFollowRealloc) {
  Hidden block = New();
  Apart([&] {
    tidemark_pin(block.get());
    tidemark_pin(block.get());
    block = Hidden(std::realloc(block.get(), 5000));
    tidemark_unpin(block.get());
  });
  Collect();
  EXPECT_TRUE(block.allocated());
  EXPECT_EQ(Apart([&] { return tidemark_unpin(block.get()); }), 0);
  Collect();
  EXPECT_FALSE(block.allocated());
}

TEST_F(Api, AManagedBlockCannotBeExcluded) {
  void* block = tidemark_alloc(region_, 1000);
  EXPECT_FAILS(tidemark_roots_exclude(static_cast<char*>(block) + 16, 100), -1, EINVAL);
}

TEST_F(Api, FreeingAManagedBlockEndsItsPin) {
  void* pinned = tidemark_alloc(region_, 100);
  ASSERT_EQ(tidemark_pin(pinned), 0);
  void* const neighbour = tidemark_alloc(region_, 5000);  // Keeps the span for the successor.
  pinned = std::realloc(pinned, 5000);
  const Hidden pinned_address(pinned);
  std::free(pinned);

  Collect();
  void* successor = nullptr;
  for (int tries = 0; tries < 1000 && successor != pinned_address.get(); ++tries) {
    successor = tidemark_alloc(region_, 5000);
  }
  ASSERT_EQ(successor, pinned_address.get());
  EXPECT_FAILS(tidemark_unpin(successor), -1, EINVAL);
  tidemark_keep_alive(neighbour);
}

TEST_F(Api, EnteringARegionRedirectsMallocOnThatThreadAndOnHeirs) {
  tidemark_region* inherited = tidemark_region_register("inherited", 0, TIDEMARK_REGION_INHERIT);
  const auto malloc_is_managed = [] { return Hidden(std::malloc(10)).allocated(); };
  for (tidemark_region* region : {region_, inherited}) {
    bool on_new_thread = false;
    ASSERT_EQ(tidemark_region_enter(region), nullptr);
    const bool here = malloc_is_managed();
    std::thread([&] { on_new_thread = malloc_is_managed(); }).join();
    const int refused = tidemark_region_unregister(region) != 0 ? errno : 0;
    EXPECT_EQ(tidemark_region_enter(nullptr), region);
    EXPECT_TRUE(here && !malloc_is_managed());
    EXPECT_EQ(on_new_thread, region == inherited);
    EXPECT_EQ(refused, EBUSY);
  }
  EXPECT_EQ(tidemark_region_unregister(inherited), 0);
}

TEST_F(Api, BlocksOutliveTheirRegion) {
  Hidden block = New();
  ASSERT_EQ(tidemark_region_unregister(region_), 0);
  EXPECT_FAILS(tidemark_alloc(region_, 24), nullptr, EINVAL);
  Apart([&] { block = Hidden(std::realloc(block.get(), 900)); });
  Root(block);
  Collect();
  EXPECT_TRUE(block.allocated());
  global_root = nullptr;
  Collect();
  EXPECT_FALSE(block.allocated());
}

TEST_F(Api, ManyShortLivedRegionsLeaveNothingBehind) {
  const auto churn = [] {
    for (int i = 0; i < 300; ++i) {
      tidemark_region* region = tidemark_region_register("request", 0, 0);
      tidemark_alloc(region, 100);
      tidemark_region_unregister(region);
    }
    Collect();
    return Stats().metadata_bytes;
  };
  churn();
  const uint64_t before = churn();
  for (int round = 0; round < 8; ++round) churn();
  EXPECT_LT(churn(), before + (1 << 20));
}

TEST_F(Api, ALimitCollectsBeforeItRefusesAndTheHeapStaysWhole) {
  constexpr size_t kLimit = 1 << 20;
  tidemark_region* limited = tidemark_region_register("limited", kLimit, 0);
  for (int i = 0; i < 5000; ++i) ASSERT_NE(tidemark_alloc(limited, 1000), nullptr);
  const size_t usable = Apart([&] {
    size_t bytes = 0;
    global_root = nullptr;
    while (auto* block = static_cast<void**>(tidemark_alloc(limited, 100 + bytes % 900))) {
      *block = global_root;
      global_root = block;
      bytes += malloc_usable_size(block);
    }
    return errno == ENOMEM ? bytes : 0;
  });
  EXPECT_TRUE(usable <= kLimit && usable > kLimit * 95 / 100) << usable;
  EXPECT_FAILS(tidemark_alloc(limited, kLimit + 1), nullptr, ENOMEM);
  global_root = nullptr;
  Collect();
  EXPECT_NE(tidemark_alloc(limited, kLimit / 2), nullptr);
}

TEST_F(Api, ALimitRefusesWhatCannotFitThoughOtherThreadsKeepMakingGarbage) {
  tidemark_region* limited = tidemark_region_register("limited", 8 << 20, 0);
  global_root = tidemark_alloc_leaf(limited, 5 << 20);
  std::atomic<bool> finished = false;
  std::thread other([&] {
    while (!finished) tidemark_alloc(limited, 100);
  });
  EXPECT_FAILS(tidemark_alloc(limited, 4 << 20), nullptr, ENOMEM);
  finished = true;
  other.join();
}

TEST_F(Api, UntouchedPartsOfABlockAreNeverRead) {
  constexpr size_t kBytes = 1 << 30;
  const Hidden sparse = New(kBytes), held = New();
  Link(sparse, kBytes / 16, held);
  Root(sparse);
  Collect();
  std::vector<unsigned char> mapped(kBytes / getpagesize());
  ASSERT_EQ(mincore(sparse.get(), kBytes, mapped.data()), 0);
  EXPECT_TRUE(held.allocated());
  EXPECT_LT(std::count(mapped.begin(), mapped.end(), 1), mapped.size() / 100);
}

TEST_F(Api, WritesAreNotTrackedBesideAnIoUring) {
  io_uring_params parameters{};
  const auto ring = static_cast<int>(syscall(SYS_io_uring_setup, 4, &parameters));
  if (ring < 0) GTEST_SKIP() << "io_uring is not allowed here";
  void* queue = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  Collect();
  EXPECT_NE(LastMarking(), "tracked");
  munmap(queue, 4096);
  close(ring);
  Collect();  // Finds it gone.
}

TEST_F(Api, WrongArgumentsAreRefused) {
  std::array<size_t, 64> junk{3};
  auto* no_region = reinterpret_cast<tidemark_region*>(junk.data());
  const size_t beyond = 16;
  const tidemark_layout* word = tidemark_layout_register("word", 8, nullptr, 0);
  EXPECT_FAILS(tidemark_region_register(nullptr, 0, 0), nullptr, EINVAL);
  EXPECT_FAILS(tidemark_region_register("flags", 0, 64), nullptr, EINVAL);
  EXPECT_FAILS(tidemark_region_enter(no_region), nullptr, EINVAL);
  EXPECT_FAILS(tidemark_alloc(nullptr, 8), nullptr, EINVAL);
  EXPECT_FAILS(tidemark_alloc_leaf(no_region, 8), nullptr, EINVAL);
  EXPECT_FAILS(tidemark_alloc(region_, SIZE_MAX), nullptr, ENOMEM);
  EXPECT_FAILS(tidemark_alloc_typed(region_, nullptr, 1), nullptr, EINVAL);
  EXPECT_FAILS(tidemark_alloc_typed(region_, word, SIZE_MAX / 4), nullptr, ENOMEM);
  EXPECT_FAILS(tidemark_layout_register("unaligned", 16, junk.data(), 1), nullptr, EINVAL);
  EXPECT_FAILS(tidemark_layout_register("beyond", 16, &beyond, 1), nullptr, EINVAL);
  EXPECT_FAILS(tidemark_roots_register(junk.data(), SIZE_MAX), -1, EINVAL);
  EXPECT_FAILS(tidemark_pin(junk.data()), -1, EINVAL);
  EXPECT_FAILS(tidemark_unpin(New().get()), -1, EINVAL);
  EXPECT_FAILS(tidemark_ref_create(junk.data(), TIDEMARK_REF_WEAK), nullptr, EINVAL);
  EXPECT_FAILS(tidemark_finalizer_register(junk.data(), nullptr, nullptr), -1, EINVAL);
  EXPECT_FAILS(tidemark_report_write(nullptr), -1, EINVAL);
  EXPECT_FAILS(tidemark_report_write("/nowhere/report.json"), -1, ENOENT);
}

TEST_F(Api, StatisticsAddUp) {
  Collect();
  const tidemark_stats before = Stats();
  Root(New(100));
  for (int i = 0; i < 10; ++i) New(100);
  Collect();
  const tidemark_stats after = Stats();
  tidemark_region_stats region{};
  ASSERT_EQ(tidemark_region_stats_get(region_, &region, sizeof(region)), 0);
  EXPECT_TRUE(region.live_bytes == 112 && region.reclaimed_blocks == 10 &&
              region.reclaimed_bytes == 1120);
  EXPECT_EQ(after.full_cycles, before.full_cycles + 1);
  EXPECT_GE(after.reclaimed_blocks, before.reclaimed_blocks + 10);
  EXPECT_FALSE(std::equal(std::begin(after.pause_histogram), std::end(after.pause_histogram),
                          std::begin(before.pause_histogram)));
}

}  // namespace

}  // namespace tidemark
