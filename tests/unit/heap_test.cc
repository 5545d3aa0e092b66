#include "allocator/heap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <vector>

namespace tidemark {

namespace {

class HeapTest : public testing::Test {
 protected:
  void Free(ThreadHeap* thread, void* block) { heap_.Free(thread, *heap_.SpanOf(block), block); }

  Heap heap_{kGiB};
  ThreadHeap& thread_ = *heap_.AcquireThreadHeap();
};

TEST(SizeClassTest, EachSizeGetsTheLeastClassThatHoldsIt) {
  for (size_t bytes = 1; bytes <= kMaxSmallBlock; bytes += 1 + bytes / 512) {
    const size_t size_class = ClassFor(bytes), block = kSizeClasses[size_class].block_bytes;
    ASSERT_TRUE(block >= bytes &&
                (size_class == 0 || kSizeClasses[size_class - 1].block_bytes < bytes));
    ASSERT_TRUE(bytes < 64 ||
                kSizeClasses[ClassFor(std::min(bytes + 1, kMaxSmallBlock))].block_bytes <=
                    bytes + bytes / 4);
  }
}

TEST(SizeClassTest, TheReciprocalFindsEveryBlockAndRefusesItsInside) {
  for (const auto [block_bytes, segments] : kSizeClasses) {
    const BlockGrid grid = BlockGrid::Of(Range::Sized(kGiB, segments * kSegmentBytes), block_bytes);
    for (size_t index = 0; index < grid.capacity; ++index) {
      const Range block = grid.Block(index);
      ASSERT_TRUE(grid.IndexOf(block.start) == index && grid.IndexOf(block.end - 1) == index);
      ASSERT_TRUE(grid.IsOnGrid(block.start) && !grid.IsOnGrid(block.start + 1) &&
                  !grid.IsOnGrid(block.end - 1));
    }
  }
}

TEST_F(HeapTest, SizesChooseTheirPages) {
  for (const auto& [bytes, type] : {std::pair{256 * kKiB, PageType::kSmall},
                                    {256 * kKiB + 1, PageType::kMedium},
                                    {4 * kMiB, PageType::kMedium},
                                    {4 * kMiB + 1, PageType::kLarge}}) {
    EXPECT_EQ(heap_.SpanOf(heap_.Allocate(thread_, bytes))->page->type, type) << bytes;
  }
}

TEST_F(HeapTest, RandomBlocksNeverOverlapAndKeepTheirContents) {
  struct Known {
    size_t bytes;
    char mark;
  };
  std::mt19937_64 random(1);
  std::map<char*, Known> blocks;
  const auto any_size = [&] {
    return 1 + random() % (size_t{1} << (random() % 100 == 0 ? 23 : random() % 14));
  };
  const auto add = [&](void* pointer, size_t bytes) {
    char* block = static_cast<char*>(pointer);
    const auto next = blocks.lower_bound(block);
    ASSERT_TRUE(next == blocks.end() || block + bytes <= next->first);
    ASSERT_TRUE(next == blocks.begin() ||
                std::prev(next)->first + std::prev(next)->second.bytes <= block);
    block[0] = block[bytes - 1] = static_cast<char>(random());
    blocks[block] = {bytes, block[0]};
  };
  for (int step = 0; step < 10'000; ++step) {
    const size_t dice = random() % 10, bytes = any_size();
    if (blocks.size() < 200 || dice < 2) {
      const size_t alignment = kMinAlignment << (dice == 0 ? random() % 17 : 0);
      void* block = heap_.Allocate(thread_, bytes, alignment);
      ASSERT_EQ(AddressOf(block) % alignment, 0);
      add(block, bytes);
    } else if (dice == 4) {
      char* block = static_cast<char*>(heap_.AllocateZeroed(thread_, bytes));
      ASSERT_TRUE(block[0] == 0 && block[bytes / 2] == 0 && block[bytes - 1] == 0);
      add(block, bytes);
    } else {
      const auto chosen = std::next(blocks.begin(), static_cast<long>(random() % blocks.size()));
      const auto [block, known] = *chosen;
      blocks.erase(chosen);
      ASSERT_TRUE(block[0] == known.mark && block[known.bytes - 1] == known.mark);
      if (dice < 8) {
        Free(&thread_, block);
        continue;
      }
      auto* moved = static_cast<char*>(
          heap_.Reallocate(thread_, *heap_.SpanOf(block), block, known.bytes, bytes));
      ASSERT_TRUE(moved[0] == known.mark &&
                  (bytes < known.bytes || moved[known.bytes - 1] == known.mark));
      add(moved, bytes);
    }
  }
  for (const auto& [block, known] : blocks) Free(&thread_, block);
  heap_.Trim(&thread_);
  EXPECT_EQ(heap_.pages().space.used_bytes() + heap_.pages().dirty_bytes(), 0);
}

TEST_F(HeapTest, BlocksFreedByOtherThreadsAllComeBack) {
  std::array<std::atomic<uint64_t*>, 256> slots{};
  const auto trade = [&](uint64_t seed) {
    std::mt19937_64 random(seed);
    for (int life = 0; life < 10; ++life) {
      ThreadHeap* thread = heap_.AcquireThreadHeap();
      for (int step = 0; step < 3000; ++step) {
        auto* block = static_cast<uint64_t*>(
            heap_.Allocate(*thread, 24 + random() % (step % 64 == 0 ? 400'000 : 200)));
        block[2] = AddressOf(block);
        uint64_t* other = slots[random() % slots.size()].exchange(block);
        if (other == nullptr) continue;
        ASSERT_EQ(other[2], AddressOf(other));
        Free(step % 16 == 0 ? nullptr : thread, other);
      }
      heap_.ReleaseThreadHeap(*thread);
    }
  };
  for (std::thread& thread :
       std::array{std::thread(trade, 1), std::thread(trade, 2), std::thread(trade, 3)})
    thread.join();
  for (uint64_t* block : slots) Free(nullptr, block);
  EXPECT_EQ(heap_.Measure().allocated_bytes, 0);
}

TEST_F(HeapTest, AnExhaustedHeapServesAnotherSizeOnceItIsFreed) {
  for (const size_t bytes : {200 * kKiB, 3 * kMiB, 20 * kMiB}) {
    std::vector<void*> blocks;
    while (void* block = heap_.Allocate(thread_, bytes)) blocks.push_back(block);
    EXPECT_GT(blocks.size() * bytes, kGiB * 3 / 4) << bytes;
    for (void* block : blocks) Free(&thread_, block);
  }
}

TEST_F(HeapTest, GrowsAroundAMappingInItsWindow) {
  const Range foreign = Range::Sized(heap_.pages().space.window().start + 10 * kMiB, 4 * kKiB);
  ASSERT_EQ(os::MapAt(foreign), os::MapResult::kMapped);
  for (int i = 0; i < 10; ++i) {
    EXPECT_FALSE(
        Range::Sized(AddressOf(heap_.Allocate(thread_, 5 * kMiB)), 5 * kMiB).Overlaps(foreign));
  }
  EXPECT_FALSE(heap_.pages().space.Owns(foreign.start));
  os::Unmap(foreign);
}

TEST(DirtyBudgetTest, FallsAtOnceWhenTheHeapShedsMoreThanItCouldKeep) {
  DirtyBudget budget;
  budget.OnPurged(100 * kMiB, 100 * kSecond);
  budget.OnFreshMemory(100 * kMiB, 100 * kSecond);
  budget.OnPurged(DirtyBudget::kMaxEarnedBytes, 100 * kSecond);
  EXPECT_EQ(budget.Limit(0), DirtyBudget::kMaxEarnedBytes);
  budget.OnPurged(kMiB, 100 * kSecond);
  EXPECT_EQ(budget.Limit(0), DirtyBudget::kFloorBytes);
}

TEST(DirtyBudgetTest, RisesOnlyWhenPurgedMemoryIsSoonWantedAndThenDecays) {
  DirtyBudget budget;
  budget.OnPurged(50 * kMiB, 100 * kSecond);
  budget.OnFreshMemory(50 * kMiB, 105 * kSecond);
  EXPECT_EQ(budget.Limit(0), DirtyBudget::kFloorBytes);
  budget.OnPurged(50 * kMiB, 106 * kSecond);
  budget.OnFreshMemory(50 * kMiB, 106 * kSecond + kMillisecond);
  EXPECT_GE(budget.Limit(0), 50 * kMiB);
  budget.Decay(200 * kSecond);
  EXPECT_EQ(budget.Limit(0), DirtyBudget::kFloorBytes);
}

}  // namespace

}  // namespace tidemark
