#include "gc/heap/prefaulter.h"

#include <gtest/gtest.h>

#include "allocator/page_heap.h"
#include "host/proc/os_pages.h"

namespace tidemark {

namespace {

TEST(PrefaulterTest, KeepsAReserveResidentOnlyWhileThereIsDemandAndRoom) {
  PageHeap pages(kGiB);
  AddressSpace& space = pages.space;
  ASSERT_TRUE(space.Acquire(256 * kMiB, kGranuleBytes, Backing::kSparse));
  Prefaulter prefaulter(space);
  const auto refill = [&](size_t expected_bytes, size_t demanded_bytes) {
    prefaulter.Expect(expected_bytes);
    prefaulter.NoteDemand(demanded_bytes);
    prefaulter.Refill();
    return space.dirty_bytes();
  };
  EXPECT_EQ(refill(kGiB, 0), 0);
  EXPECT_EQ(refill(258 * kMiB, 64 * kMiB), 2 * kMiB);
  EXPECT_EQ(refill(kGiB, 0), 8 * kMiB);
  EXPECT_FALSE(prefaulter.WantsRefill());

  const Range taken = space.Acquire(8 * kMiB, kGranuleBytes, Backing::kDense)
                          .value_or(AddressSpace::Extent{})
                          .memory;
  ProcFiles proc;
  proc.Open();
  EXPECT_EQ(OsPages(proc).CountResidentBytes(taken), 8 * kMiB);
  EXPECT_TRUE(prefaulter.WantsRefill() && !prefaulter.WantsRefill());
}

}  // namespace

}  // namespace tidemark
