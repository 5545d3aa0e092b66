#ifndef TIDEMARK_ALLOCATOR_ARENA_H_
#define TIDEMARK_ALLOCATOR_ARENA_H_

#include <cstddef>
#include <cstdint>

#include "allocator/address_space.h"
#include "allocator/page.h"
#include "allocator/page_heap.h"
#include "allocator/segment_pool.h"
#include "allocator/span.h"
#include "base/list.h"
#include "base/lock.h"

namespace tidemark {

// Whether a new span may lie wholly in memory that is not resident.
enum class Fresh : bool { kRefuse, kAccept };

// Takes pages from a PageHeap, cuts them into spans, and gives back pages that become empty. A heap
// has several arenas, each with its own lock, so that busy threads do not contend.
class alignas(kCacheLineBytes) Arena {
 public:
  explicit Arena(PageHeap& pages) : pages_(pages) {}
  // All spans must have been released, unless the whole heap is being destroyed.
  ~Arena();

  Lock& lock() ABSL_LOCK_RETURNED(lock_) { return lock_; }

  // Null if memory is exhausted. With no `segments`, it has the usual number for its class.
  Span* NewSpan(size_t size_class, Backing backing, Fresh fresh = Fresh::kAccept,
                size_t segments = 0) TIDEMARK_REQUIRES(lock_);
  // A span for one block that is too large or too strictly aligned for a small page.
  Span* NewBigSpan(size_t bytes, size_t alignment, Backing backing) TIDEMARK_REQUIRES(lock_);

  // Returns true if the span's page became empty and was released too.
  bool Release(Span& span) TIDEMARK_REQUIRES(lock_);

  // Keeps an empty span until ReleaseHeld. See PageHeap::holds_spans.
  void Hold(Span& span) TIDEMARK_REQUIRES(lock_) { held_spans_.PushFront(&span); }
  void ReleaseHeld() TIDEMARK_REQUIRES(lock_);

  // Changes the size of a big span's block without moving it.
  bool Resize(Span& span, size_t bytes) TIDEMARK_REQUIRES(lock_);
  // Moves the contents of the large page of `from` to the address `to`, and releases `from`.
  void MoveAndRelease(Span& from, uintptr_t to) TIDEMARK_REQUIRES(lock_);

  // Purges the dirty memory that exceeds the heap's DirtyBudget, as far as this arena can.
  void Trim() TIDEMARK_REQUIRES(lock_);
  // Purges this arena's dirty segments, oldest first. Returns the bytes purged.
  size_t PurgeSegments(size_t bytes) TIDEMARK_REQUIRES(lock_);
  // Purges the ends of spans past their big blocks. Returns the bytes purged.
  size_t PurgeTails() TIDEMARK_REQUIRES(lock_);

  // About how much PurgeSegments could purge. It needs no lock.
  size_t reported_dirty_bytes() const { return reported_dirty_bytes_.get(); }

  // Visits the spans page by page, and takes the lock for each page only. One thread at a time may
  // call it.
  void ForEachSpanByPage(absl::FunctionRef<void(Span&)> visit);

  // ForEachPage and ForEachSpan need the lock, except in a stop or a snapshot.
  template <typename Visit>
  void ForEachPage(Visit visit) const {
    all_pages_.ForEach(visit);
  }
  // `visit` may release the span that it is given.
  template <typename Visit>
  void ForEachSpan(const Page& page, Visit visit) const {
    const uintptr_t start = page.memory.start;
    const size_t segment_bytes = page.segment_bytes();
    ForEachBit(page.span_starts,
               [&](size_t segment) { visit(*pages_.table.Find(start + segment * segment_bytes)); });
  }

 private:
  Span* NewSpanIn(SegmentPool& pool, size_t segments, size_t block_bytes, uint8_t size_class,
                  Fresh fresh) TIDEMARK_REQUIRES(lock_);
  Page* FindDirtyPage(const SegmentPool& pool, size_t segments) const TIDEMARK_REQUIRES(lock_);
  Span* NewLargeSpan(size_t block_bytes, size_t alignment, Backing backing)
      TIDEMARK_REQUIRES(lock_);
  bool ReserveSpanRecord() TIDEMARK_REQUIRES(lock_);
  Span* Publish(Page& page, size_t first, size_t segments, size_t block_bytes, uint8_t size_class,
                size_t fresh_bytes) TIDEMARK_REQUIRES(lock_);
  void Unpublish(Span& span) TIDEMARK_REQUIRES(lock_);
  Page* NewPage(PageType type, size_t bytes, size_t alignment, Backing backing, size_t* fresh_bytes)
      TIDEMARK_REQUIRES(lock_);
  void DeletePage(Page& page) TIDEMARK_REQUIRES(lock_);
  void ReleaseEmptyPage(Page& page) TIDEMARK_REQUIRES(lock_);
  size_t TakeSegments(Page& page, size_t first, size_t count) TIDEMARK_REQUIRES(lock_);
  void ReturnSegments(Page& page, size_t first, size_t count) TIDEMARK_REQUIRES(lock_);
  void SetDirtySegments(Page& page, uint64_t dirty_segments) TIDEMARK_REQUIRES(lock_);
  void NoteFreshMemory(size_t bytes) TIDEMARK_REQUIRES(lock_);
  void ExchangeDirtyMemory(size_t fresh_bytes) TIDEMARK_REQUIRES(lock_);
  void NoteDirtyTail(const Span& span) TIDEMARK_REQUIRES(lock_);
  void ForgetDirtyTail(const Span& span) TIDEMARK_REQUIRES(lock_);
  bool ResizeMedium(Span& span, size_t bytes) TIDEMARK_REQUIRES(lock_);
  bool ResizeLarge(Span& span, size_t bytes) TIDEMARK_REQUIRES(lock_);

  Lock lock_;
  PageHeap& pages_;
  SegmentPool sparse_small_ TIDEMARK_GUARDED_BY(lock_){PageType::kSmall, Backing::kSparse};
  SegmentPool dense_small_ TIDEMARK_GUARDED_BY(lock_){PageType::kSmall, Backing::kDense};
  SegmentPool medium_ TIDEMARK_GUARDED_BY(lock_){PageType::kMedium, Backing::kSparse};
  List<Page, &Page::arena_links> all_pages_;
  List<Page, &Page::dirty_links> dirty_pages_ TIDEMARK_GUARDED_BY(lock_);
  // A big block in reused memory, or one that has shrunk, may leave the rest of its span resident.
  // That counts against no budget, so it is purged whenever the arena takes fresh memory.
  List<Page, &Page::tail_links> pages_with_tails_ TIDEMARK_GUARDED_BY(lock_);
  List<Span> spare_spans_ TIDEMARK_GUARDED_BY(lock_);
  List<Span> held_spans_ TIDEMARK_GUARDED_BY(lock_);
  Page* next_visited_ TIDEMARK_GUARDED_BY(lock_) = nullptr;  // By ForEachSpanByPage.
  uint32_t next_serial_ TIDEMARK_GUARDED_BY(lock_) = 0;
  size_t dirty_bytes_ TIDEMARK_GUARDED_BY(lock_) = 0;
  Relaxed<size_t> reported_dirty_bytes_;
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_ARENA_H_
