#include <algorithm>
#include <atomic>
#include <thread>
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

}  // namespace

}  // namespace tidemark
