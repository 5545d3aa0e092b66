#include <algorithm>
#include <array>
#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "tests/api/fixture.h"

namespace tidemark {

namespace {

tidemark_ref* Refer(Hidden block, tidemark_ref_kind kind) {
  return Apart([&] { return tidemark_ref_create(block.get(), kind); });
}

void Finalize(Hidden block, void (*run)(void*, void*), void* data) {
  EXPECT_EQ(Apart([&] { return tidemark_finalizer_register(block.get(), run, data); }), 0);
}

void Count(void*, void* count) { ++*static_cast<int*>(count); }

TEST_F(Api, WeakClearsBeforeTheFinalizerAndPhantomAfterIt) {
  struct Seen {
    tidemark_ref *weak, *phantom;
    int runs = 0;
    bool in_order = false;
    std::thread::id thread{};
  };
  const Hidden block = New();
  Seen seen{Refer(block, TIDEMARK_REF_WEAK), Refer(block, TIDEMARK_REF_PHANTOM)};
  Finalize(
      block,
      [](void*, void* data) {
        auto& state = *static_cast<Seen*>(data);
        ++state.runs;
        state.thread = std::this_thread::get_id();
        // It may collect, which must keep its block.
        state.in_order = tidemark_collect() == 0 && tidemark_ref_cleared(state.weak) == 1 &&
                         tidemark_ref_cleared(state.phantom) == 0;
      },
      &seen);
  Collect();
  EXPECT_TRUE(seen.runs == 1 && seen.in_order && seen.thread != std::this_thread::get_id());
  Collect();
  EXPECT_TRUE(seen.runs == 1 && tidemark_ref_cleared(seen.phantom) == 1 && !block.allocated());
}

TEST_F(Api, AFinalizerCanBeReplacedOrCancelledAndKeepsItsData) {
  const Hidden replaced = New(), cancelled = New(), data = New();
  int first = 0, second = 0;
  Finalize(replaced, Count, &first);
  Finalize(replaced, Count, &second);
  Apart([&] { tidemark_finalizer_register(cancelled.get(), Count, data.get()); });
  Apart([&] { tidemark_pin(cancelled.get()); });
  Collect();
  EXPECT_TRUE(first == 0 && second == 1 && data.allocated());
  Finalize(cancelled, nullptr, nullptr);
  Apart([&] { tidemark_unpin(cancelled.get()); });
  Collect();
  EXPECT_FALSE(cancelled.allocated() || data.allocated());
}

TEST_F(Api, SoftReferencesGoLeastRecentlyUsedFirstAndAllBeforeAnAllocationFails) {
  constexpr size_t kCount = 64, kBytes = 16'000;
  tidemark_region* limited = tidemark_region_register("cache", kCount * 16'384, 0);
  std::vector<tidemark_ref*> cache(kCount);
  for (tidemark_ref*& entry : cache)
    entry = Apart(
        [&] { return tidemark_ref_create(tidemark_alloc(limited, kBytes), TIDEMARK_REF_SOFT); });
  Collect();
  std::reverse(cache.begin(), cache.end());
  for (tidemark_ref* entry : cache)
    ASSERT_TRUE(Apart([&] { return tidemark_ref_get(entry) != nullptr; }));

  const auto pin_one = [&] {
    WipeDeadFrames();
    return Apart([&] { return tidemark_pin(tidemark_alloc(limited, kBytes)) == 0; });
  };
  ASSERT_TRUE(pin_one());
  EXPECT_TRUE(tidemark_ref_cleared(cache.front()) == 1 &&
              tidemark_ref_cleared(cache[kCount / 4]) == 0);
  EXPECT_TRUE(std::is_partitioned(cache.begin(), cache.end(), tidemark_ref_cleared));
  size_t pinned = 1;
  while (pin_one()) ++pinned;
  EXPECT_EQ(pinned, kCount);
  EXPECT_TRUE(std::all_of(cache.begin(), cache.end(), tidemark_ref_cleared));
}

TEST_F(Api, AClearedReferenceJoinsItsQueueWithItsData) {
  tidemark_ref_queue* queue = tidemark_ref_queue_create();
  const Hidden block = New(), key = New();
  tidemark_ref* reference = Apart(
      [&] { return tidemark_ref_create_queued(block.get(), TIDEMARK_REF_WEAK, queue, key.get()); });
  EXPECT_FAILS(tidemark_ref_queue_take(queue, 1), nullptr, EAGAIN);
  EXPECT_FAILS(tidemark_ref_queue_destroy(queue), -1, EBUSY);
  tidemark_ref* taken = nullptr;
  std::thread waiter([&] { taken = tidemark_ref_queue_take(queue, -1); });
  Collect();
  waiter.join();
  EXPECT_TRUE(taken == reference && key.allocated());
  EXPECT_TRUE(Apart([&] { return tidemark_ref_data(reference) == key.get(); }));
  tidemark_ref_destroy(reference);
  EXPECT_EQ(tidemark_ref_queue_destroy(queue), 0);
}

TEST_F(Api, ReferencesAndTheFinalizerFollowRealloc) {
  int runs = 0;
  Hidden block = New(100);
  tidemark_ref* inside =
      Apart([&] { return tidemark_ref_create(block.get<char>() + 50, TIDEMARK_REF_WEAK); });
  Finalize(block, Count, &runs);
  EXPECT_TRUE(Apart([&] {
    block = Hidden(std::realloc(block.get(), 500'000));
    return tidemark_ref_get(inside) == block.get<char>() + 50;
  }));
  const tidemark_stats before = Stats();
  Collect();
  EXPECT_TRUE(runs == 1 && tidemark_ref_cleared(inside) == 1);
  EXPECT_TRUE(Stats().weak.cleared > before.weak.cleared &&
              Stats().final.discovered > before.final.discovered);
}

TEST_F(Api, OrderedFinalizersRunFromTheHeadOfAChainOneCycleApart) {
  std::array<int, 3> runs{};
  Apart([&] {
    void* next = nullptr;
    for (int& count : runs) {
      auto** block = static_cast<void**>(tidemark_alloc(region_, 5000));
      block[0] = block;
      block[600] = std::exchange(next, block);
      tidemark_finalizer_register_ordered(block, Count, &count);
    }
  });
  for (const std::array expected : {std::array{0, 0, 1}, {0, 1, 1}, {1, 1, 1}}) {
    Collect();
    EXPECT_EQ(runs, expected);
  }
}

// Each value leads back to its own key, and on to the next.
TEST_F(Api, EphemeronsKeepTheirValuesOnlyWhileSomethingElseKeepsTheFirstKey) {
  constexpr size_t kLength = 300;
  std::vector<tidemark_ref*> chain(kLength);
  std::vector<Hidden> keys(kLength + 1), values(kLength);
  Apart([&] {
    for (Hidden& key : keys) tidemark_pin((key = New()).get());
    for (size_t step = 0; step < kLength; ++step) {
      const size_t i = step * 7 % kLength;
      auto** value = static_cast<void**>(tidemark_alloc(region_, 16));
      value[0] = keys[i].get();
      value[1] = keys[i + 1].get();
      values[i] = Hidden(value);
      chain[i] = tidemark_ref_create_ephemeron(keys[i].get(), value, nullptr);
    }
    for (size_t i = 1; i <= kLength; ++i) tidemark_unpin(keys[i].get());
  });
  for (const auto collect : {tidemark_collect_young, tidemark_collect}) {
    Collect(collect);
    Apart([&] {
      for (size_t i = 0; i < kLength; ++i)
        EXPECT_TRUE(values[i].allocated() && tidemark_ref_data(chain[i]) == values[i].get()) << i;
    });
  }
  Apart([&] { tidemark_unpin(keys[0].get()); });
  Collect();
  EXPECT_TRUE(!values[0].allocated() && tidemark_ref_data(chain[0]) == nullptr &&
              tidemark_ref_cleared(chain[0]) == 1);
  for (tidemark_ref* ephemeron : chain) tidemark_ref_destroy(ephemeron);
}

TEST_F(Api, NothingIsReclaimedDuringAHold) {
  ASSERT_TRUE(tidemark_cycles_hold() == 0 && tidemark_cycles_hold() == 0);
  const Hidden block = New();
  EXPECT_EQ(tidemark_cycles_release(), 0);
  EXPECT_FAILS(tidemark_collect(), -1, EBUSY);
  EXPECT_TRUE(block.allocated() && tidemark_cycles_release() == 0);
  EXPECT_FAILS(tidemark_cycles_release(), -1, EINVAL);
  Collect();
  EXPECT_FALSE(block.allocated());
}

TEST_F(Api, ABlockHasABaseAndASize) {
  char* block = static_cast<char*>(tidemark_alloc_leaf(region_, 100));
  EXPECT_TRUE(tidemark_block_base(block + 100) == block && tidemark_block_size(block + 5) >= 100);
  EXPECT_TRUE(tidemark_block_base(&block) == nullptr && tidemark_block_size(nullptr) == 0);
  EXPECT_FAILS(tidemark_block_owns(&block, 1), -1, EINVAL);
}

}  // namespace

}  // namespace tidemark
