#ifndef TIDEMARK_ALLOCATOR_SEGMENT_POOL_H_
#define TIDEMARK_ALLOCATOR_SEGMENT_POOL_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "allocator/address_space.h"
#include "allocator/page.h"
#include "base/bits.h"
#include "base/list.h"

namespace tidemark {

// An arena's pages of one type and backing that have free segments. It picks the page whose longest
// free run fits most tightly, so that emptier pages can drain and be released.
class SegmentPool {
 public:
  SegmentPool(PageType type, Backing backing) : type_(type), backing_(backing) {}

  PageType type() const { return type_; }
  Backing backing() const { return backing_; }
  size_t page_bytes() const {
    return type_ == PageType::kSmall ? kSmallPageBytes : kMediumPageBytes;
  }

  Page* FindPage(size_t segments) const {
    const uint64_t fitting = occupied_bins_ >> (segments - 1);
    return fitting == 0 ? nullptr : bins_[segments - 1 + std::countr_zero(fitting)].first();
  }

  // Whether there is room that begins with a dirty segment.
  static bool HasDirtyRoom(const Page& page, size_t segments) {
    return (RunStarts(page.free_segments, segments) & page.dirty_segments) != 0;
  }

  // Prefers dirty segments, which cost no page faults.
  static size_t ChooseSegments(const Page& page, size_t segments) {
    const uint64_t starts = RunStarts(page.free_segments, segments);
    const uint64_t all_dirty = RunStarts(page.dirty_segments, segments);
    const uint64_t some_dirty = starts & page.dirty_segments;
    return std::countr_zero(all_dirty != 0 ? all_dirty : some_dirty != 0 ? some_dirty : starts);
  }

  void SetFreeSegments(Page& page, uint64_t free_segments) {
    page.free_segments = free_segments;
    const size_t before = page.longest_free_run, after = LongestRun(free_segments);
    if (before == after) return;
    page.longest_free_run = static_cast<uint8_t>(after);
    if (before != 0) {
      bins_[before - 1].Remove(&page);
      if (bins_[before - 1].empty()) occupied_bins_ &= ~BitAt(before - 1);
    }
    if (after != 0) {
      bins_[after - 1].PushFront(&page);
      occupied_bins_ |= BitAt(after - 1);
    }
  }

 private:
  const PageType type_;
  const Backing backing_;
  uint64_t occupied_bins_ = 0;
  std::array<List<Page>, kSegmentsPerPage> bins_;  // By longest free run.
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_SEGMENT_POOL_H_
