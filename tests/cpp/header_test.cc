#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <list>
#include <string>
#include <tidemark.hpp>
#include <vector>

namespace {

using tidemark::make;
using tidemark::weak;

// A stale word on the stack may keep a few objects, so the tests make many.
constexpr int kMany = 200, kMost = 190;

std::atomic<int> destroyed;

struct Counted {
  ~Counted() { ++destroyed; }
  int value = 42;
};

struct Padding {
  std::array<long, 3> words{};
};

struct Links {
  Counted* inherited = nullptr;
};

struct Precise : Padding, Links {
  Counted* unlisted = nullptr;
  std::array<Counted*, 2> listed{};
};

struct Derived : Precise {
  Counted* added = nullptr;
};

struct alignas(256) Aligned : Counted {};

template <typename Peers>
struct Ring : Counted {
  template <typename Source>
  explicit Ring(Source source) : peers(source) {
    peers.push_back(this);
  }
  Peers peers;
};

}  // namespace

template <>
struct tidemark::layout<Precise> : tidemark::pointers<&Precise::inherited, &Precise::listed> {};

namespace {

class HeaderTest : public testing::Test {
 protected:
  // Finalizers wait, so those of one test never count in another.
  tidemark::region region_{"test", 4 << 20, TIDEMARK_REGION_MANUAL_FINALIZERS};

  int CollectAndCountDestroyed() {
    destroyed = 0;
    EXPECT_EQ(tidemark_collect(), 0);
    tidemark_finalizers_run(region_);
    return destroyed;
  }

  template <typename Make>
  static auto Many(Make make_one) {
    std::vector<decltype(make_one())> results(kMany);
    for (auto& result : results) result = make_one();
    return results;
  }

  template <typename T, typename... Arguments>
  void LoseMany(Arguments... arguments) {
    for (int i = 0; i < kMany; ++i) make<T>(region_, arguments...);
  }
};

bool IsManaged(const void* block) {
  tidemark_ref* ref = tidemark_ref_create(const_cast<void*>(block), TIDEMARK_REF_WEAK);
  tidemark_ref_destroy(ref);
  return ref != nullptr;
}

bool NewIsManaged() { return IsManaged(std::make_unique<int>().get()); }

bool IsAligned(const void* address) { return reinterpret_cast<uintptr_t>(address) % 256 == 0; }

TEST_F(HeaderTest, MakeForwardsToConstructorsAndAggregates) {
  EXPECT_EQ(*make<const std::string>(region_, 3, 'x'), "xxx");
  EXPECT_EQ(**make<std::unique_ptr<int>>(region_, std::make_unique<int>(5)), 5);
  EXPECT_EQ(make<Counted>(region_, 7)->value, 7);
  EXPECT_EQ(*make<long>(region_), 0);
}

TEST_F(HeaderTest, OnlyUnreachableObjectsAreDestroyed) {
  const auto kept = Many([&] { return make<Counted>(region_); });
  EXPECT_EQ(CollectAndCountDestroyed(), 0);
  LoseMany<Counted>();
  const int count = CollectAndCountDestroyed();
  EXPECT_TRUE(count >= kMost && count <= kMany) << count;
}

TEST_F(HeaderTest, DeleteCancelsTheFinalizer) {
  for (int i = 0; i < kMany; ++i) delete make<Counted>(region_);
  EXPECT_EQ(CollectAndCountDestroyed(), 0);
}

TEST_F(HeaderTest, AnObjectWhoseConstructorThrowsIsNotFinalized) {
  struct Throws : Counted {
    Throws() { throw std::runtime_error("no"); }
  };
  for (int i = 0; i < kMany; ++i) EXPECT_THROW(make<Throws>(region_), std::runtime_error);
  EXPECT_EQ(CollectAndCountDestroyed(), 0);
}

TEST_F(HeaderTest, ALayoutKeepsWhatItListsAndNothingElse) {
  const auto kept = Many([&] {
    auto* object = make<Precise>(region_);
    object->inherited = make<Counted>(region_);
    object->listed = {make<Counted>(region_), make<Counted>(region_)};
    return object;
  });
  EXPECT_EQ(CollectAndCountDestroyed(), 0);
  for (Precise* object : kept) object->unlisted = make<Counted>(region_);
  EXPECT_GE(CollectAndCountDestroyed(), kMost);
}

TEST_F(HeaderTest, ADerivedClassDoesNotInheritALayout) {
  const auto kept = Many([&] { return make<Derived>(region_); });
  for (Derived* object : kept) object->added = make<Counted>(region_);
  EXPECT_EQ(CollectAndCountDestroyed(), 0);
}

TEST_F(HeaderTest, OverAlignedObjectsAreAlignedAndFinalized) {
  for (int i = 0; i < kMany; ++i) ASSERT_TRUE(IsAligned(make<Aligned>(region_)));
  EXPECT_GE(CollectAndCountDestroyed(), kMost);
  EXPECT_TRUE(IsAligned(std::vector<Aligned, tidemark::allocator<Aligned>>(3, region_).data()));
  tidemark::memory_resource resource(region_);
  EXPECT_TRUE(IsAligned(std::pmr::vector<Aligned>(3, &resource).data()));
}

TEST_F(HeaderTest, ScopesNestAndUnwind) {
  bool outer = false, inner = true;
  try {
    const tidemark::scope scope(region_);
    {
      const tidemark::scope none(nullptr);
      inner = NewIsManaged();
    }
    outer = NewIsManaged();
    throw std::runtime_error("leaves the scope");
  } catch (const std::runtime_error&) {
    EXPECT_FALSE(NewIsManaged());
  }
  EXPECT_TRUE(outer);
  EXPECT_FALSE(inner);
}

TEST_F(HeaderTest, AScopeEndsOutsideIfTheOuterRegionIsGone) {
  tidemark_region* outer = tidemark_region_register("outer", 0, 0);
  tidemark_region_enter(outer);
  {
    const tidemark::scope scope(region_);
    EXPECT_EQ(tidemark_region_unregister(outer), 0);
  }
  EXPECT_FALSE(NewIsManaged());
  EXPECT_THROW(const tidemark::scope scope(outer), std::system_error);
}

TEST_F(HeaderTest, WeakHandlesClearAndSoftOnesStay) {
  const auto weak_ones = Many([&] { return weak<int>(make<int>(region_, 1)); });
  const auto soft_ones = Many([&] { return tidemark::soft<int>(make<int>(region_, 2)); });
  ASSERT_EQ(tidemark_collect(), 0);
  int cleared = 0;
  for (const auto& handle : weak_ones) cleared += handle.get() == nullptr;
  EXPECT_GE(cleared, kMost);
  for (const auto& handle : soft_ones) ASSERT_NE(handle.get(), nullptr);
}

TEST_F(HeaderTest, HandlesCopyMoveAndPointIntoObjects) {
  const Links* base = make<Precise>(region_);
  weak<const Links> first(base), second;
  EXPECT_EQ(second.get(), nullptr);
  second = first;
  const weak<const Links> third = std::move(first);
  ASSERT_EQ(tidemark_collect(), 0);
  EXPECT_EQ(second.get(), base);
  EXPECT_EQ(third.get(), base);
}

TEST_F(HeaderTest, CyclesThroughContainersAreReclaimedUnlessTheyUseMalloc) {
  LoseMany<Ring<std::vector<void*>>>(std::allocator<void*>());
  EXPECT_EQ(CollectAndCountDestroyed(), 0);
  LoseMany<Ring<std::list<void*, tidemark::allocator<void*>>>>(tidemark::allocator<int>(region_));
  EXPECT_GE(CollectAndCountDestroyed(), kMost);
  tidemark::memory_resource resource(region_);
  LoseMany<Ring<std::pmr::vector<void*>>>(&resource);
  EXPECT_GE(CollectAndCountDestroyed(), kMost);
}

TEST_F(HeaderTest, AContainerKeepsItsElementsTargets) {
  std::vector<Precise, tidemark::allocator<Precise>> objects(region_);
  for (int i = 0; i < kMany; ++i) objects.emplace_back().listed[1] = make<Counted>(region_);
  EXPECT_TRUE(IsManaged(objects.data()));
  EXPECT_EQ(CollectAndCountDestroyed(), 0);
}

TEST_F(HeaderTest, AllocatorsAreEqualWithinARegion) {
  const tidemark::region other("other");
  EXPECT_TRUE(tidemark::allocator<int>(region_) == tidemark::allocator<char>(region_));
  EXPECT_TRUE(tidemark::allocator<int>(region_) != tidemark::allocator<int>(other));
}

TEST_F(HeaderTest, FailuresThrow) {
  using Huge = std::array<char, 8 << 20>;
  EXPECT_THROW(make<Huge>(region_), std::bad_alloc);
  EXPECT_THROW((void)tidemark::allocator<long>(region_).allocate(SIZE_MAX / 4), std::bad_alloc);
  EXPECT_THROW((void)tidemark::memory_resource(region_).allocate(SIZE_MAX / 4, 64), std::bad_alloc);
  EXPECT_THROW(make<int>(nullptr), std::system_error);
  EXPECT_THROW(tidemark::region("flags", 0, 1U << 20), std::system_error);
  int local = 0;
  EXPECT_THROW(weak<int>{&local}, std::system_error);
}

}  // namespace
