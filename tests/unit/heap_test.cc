#include "allocator/heap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "host/proc/os_pages.h"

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
  for (const auto [block_bytes, segments, guest_limit] : kSizeClasses) {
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

class SleepingOwnerTest : public HeapTest, public testing::WithParamInterface<size_t> {
 protected:
  // `thread_` allocates 20 MiB, and is not used again.
  SleepingOwnerTest() : blocks_(20 * kMiB / GetParam()) {
    for (void*& block : blocks_)
      block = std::memset(heap_.Allocate(thread_, GetParam()), 1, GetParam());
  }
  size_t SpanBytes() { return heap_.Measure().span_bytes; }

  std::vector<void*> blocks_;
  ThreadHeap& other_ = *heap_.AcquireThreadHeap();
};
INSTANTIATE_TEST_SUITE_P(, SleepingOwnerTest, testing::Values(400, 3000, 40'000));

TEST_P(SleepingOwnerTest, SpansThatOthersEmptyAreReleased) {
  for (void* block : blocks_) Free(&other_, block);
  EXPECT_LT(SpanBytes(), 6 * kMiB);
  heap_.Trim(&other_);
  EXPECT_LE(SpanBytes(), kSegmentBytes);
}

TEST_P(SleepingOwnerTest, GapsAreLentWhoeverFreedThem) {
  ThreadHeap& third = *heap_.AcquireThreadHeap();
  for (ThreadHeap* freeing : {&thread_, &third}) {
    const size_t before = SpanBytes();
    for (size_t i = 0; i < blocks_.size(); i += 2) Free(freeing, blocks_[i]);
    // A heap is found asleep by a thread that takes fresh memory twice, some time apart.
    for (int look = 0; look < 12; ++look) {
      os::Sleep(2 * kMillisecond);
      heap_.Allocate(other_, kMiB);
    }
    const size_t for_looking = SpanBytes() - std::min(before, SpanBytes());
    for (size_t i = 0; i < blocks_.size(); i += 2) blocks_[i] = heap_.Allocate(other_, GetParam());
    EXPECT_LT(SpanBytes(), before + for_looking + 5 * kMiB);
  }
}

TEST_P(SleepingOwnerTest, TrimmedBlocksStayFreeAndCanBeUsedAgain) {
  const size_t bytes = GetParam();
  for (size_t i = 0; i < blocks_.size(); ++i) {
    if (i % 40 != 0) Free(&thread_, blocks_[i]);
  }
  heap_.Trim(&other_);
  size_t allocated = 0;
  heap_.ForEachSpan([&](Span& span) {
    for (size_t i = 0; i < span.grid.capacity; ++i) allocated += heap_.IsAllocated(span, i) ? 1 : 0;
  });
  EXPECT_EQ(allocated, DivideUp(blocks_.size(), 40));
  ProcFiles proc;
  proc.Open();
  EXPECT_LT(OsPages(proc).CountResidentBytes(heap_.pages().space.extent()), 9 * kMiB);

  for (size_t i = 0; i < blocks_.size(); ++i) {
    if (i % 40 != 0)
      blocks_[i] = std::memset(heap_.Allocate(i % 2 == 0 ? thread_ : other_, bytes), 2, bytes);
  }
  EXPECT_EQ(std::set(blocks_.begin(), blocks_.end()).size(), blocks_.size());
  for (size_t i = 0; i < blocks_.size(); i += 40)
    ASSERT_EQ(static_cast<char*>(blocks_[i])[bytes - 1], 1);
}

TEST_F(HeapTest, GuestsDoNotPinSpansOnceEverythingIsFreed) {
  std::mt19937_64 random(1);
  std::vector<void*> blocks(10'000);
  for (void*& block : blocks) block = heap_.Allocate(thread_, 1100 + random() % 8000);
  std::ranges::shuffle(blocks, random);
  for (void* block : blocks) Free(&thread_, block);
  EXPECT_LT(heap_.Measure().span_bytes, 4 * kMiB);
}

// The owners free and allocate all the while, so visits meet frees that are half done.
TEST_F(HeapTest, VisitsBesideBusyOwnersLoseAndDuplicateNoBlock) {
  std::vector<std::atomic<uint64_t*>> slots(3000);
  std::atomic<int> running = 2;
  const auto trade = [&](uint64_t seed) {
    std::mt19937_64 random(seed);
    ThreadHeap* thread = heap_.AcquireThreadHeap();
    for (int step = 0; step < 60'000; ++step) {
      uint64_t* block = nullptr;
      if (step / 5000 % 2 == 0) {
        block = static_cast<uint64_t*>(
            heap_.Allocate(*thread, std::array{500, 1000, 2500, 20'000}[random() % 4]));
        block[0] = block[2] = block[60] = AddressOf(block);
      }
      uint64_t* other = slots[random() % slots.size()].exchange(block);
      if (other == nullptr) continue;
      EXPECT_TRUE(other[0] == AddressOf(other) && other[2] == other[0] && other[60] == other[0]);
      Free(thread, other);
    }
    heap_.ReleaseThreadHeap(*thread);
    --running;
  };
  std::array threads{std::thread(trade, 1), std::thread(trade, 2)};
  for (; running != 0; os::Sleep(kMillisecond)) heap_.Trim(nullptr);
  for (std::thread& thread : threads) thread.join();
  for (uint64_t* block : slots) {
    if (block != nullptr) Free(nullptr, block);
  }
  heap_.Trim(nullptr);
  EXPECT_EQ(heap_.pages().space.used_bytes(), 0);
}

TEST_F(HeapTest, HugePagesAreBetOnOnlyAfterABlockWasFilled) {
  constexpr size_t kBytes = 8 * kMiB;
  FillEvidence evidence;
  const auto next = [&](size_t stride) {
    const Range block = Range::Sized(AddressOf(heap_.Allocate(thread_, kBytes)), kBytes);
    const size_t bet = evidence.BetOn(block);
    for (uintptr_t at = block.start; at < block.end; at += stride) *At<char>(at) = 1;
    return bet;
  };
  EXPECT_EQ(next(kMiB), 0);
  EXPECT_EQ(next(4 * kKiB), 0);
  EXPECT_EQ(next(kMiB), kBytes);
  EXPECT_EQ(next(4 * kKiB), 0);
  EXPECT_EQ(evidence.BetOn(Range::Sized(kGiB, kGiB)), 0);
  EXPECT_FALSE(FillEvidence::IsFilled(Range::Sized(4 * kKiB, 32 * kKiB)));  // It is not mapped.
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
