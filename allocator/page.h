#ifndef TIDEMARK_ALLOCATOR_PAGE_H_
#define TIDEMARK_ALLOCATOR_PAGE_H_

#include <cstdint>

#include "allocator/geometry.h"
#include "allocator/span.h"
#include "base/list.h"

namespace tidemark {

class SegmentPool;

// The record of a run of granules that an arena cuts into spans. A small or medium page has 64
// segments, one bit each in the masks below; a large page is one segment. The arena's lock guards
// the record.
struct Page {
  size_t segment_bytes() const {
    return type == PageType::kLarge ? memory.size() : memory.size() / kSegmentsPerPage;
  }
  Range Segments(size_t first, size_t count) const {
    return Range::Sized(memory.start + first * segment_bytes(), count * segment_bytes());
  }

  Range memory;
  PageType type = PageType::kSmall;
  uint8_t longest_free_run = 0;
  bool has_holes = false;  // Segments have been purged, and the kernel told not to fill them again.
  uint64_t free_segments = 0;
  uint64_t dirty_segments = 0;  // Free, but perhaps resident and not zero.
  uint64_t span_starts = 0;     // The first segment of each span.
  uint64_t dirty_tails = 0;     // That of each big span that may be resident past its block.
  Arena* arena = nullptr;
  SegmentPool* pool = nullptr;  // Null for a large page.
  ListLinks<Page> links;        // Among the pool's pages with the same longest free run.
  ListLinks<Page> arena_links;
  ListLinks<Page> dirty_links;
  ListLinks<Page> tail_links;
  // Owned by a higher layer: the collector keeps the page's live map here.
  void* extension = nullptr;
};

inline Range MemoryOf(const Span& span) {
  return span.page->Segments(span.first_segment, span.segments);
}

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_PAGE_H_
