#include "allocator/arena.h"

#include <bit>

#include "allocator/size_classes.h"
#include "base/bits.h"
#include "base/os.h"

namespace tidemark {
namespace {

constexpr uint64_t kAllSegments = ~uint64_t{0};
// Arenas update PageHeap::dirty_segment_bytes only in steps of about this size, to avoid contention
// on that shared counter.
constexpr size_t kReportingStep = 512 * kKiB;

uint64_t SegmentsOfGranule(const Page& page, size_t granule) {
  const size_t count = kGranuleBytes / page.segment_bytes();
  return BitRun(granule * count, count);
}

}  // namespace

Arena::~Arena() {
  while (Span* span = spare_spans_.PopFront()) pages_.metadata.Delete(span);
  pages_.dirty_segment_bytes.subtract(reported_dirty_bytes());
}

Span* Arena::NewSpan(size_t size_class, Backing backing, Fresh fresh, size_t segments) {
  const SizeClass& sizes = kSizeClasses[size_class];
  return NewSpanIn(backing == Backing::kSparse ? sparse_small_ : dense_small_,
                   segments != 0 ? segments : sizes.segments, sizes.block_bytes,
                   static_cast<uint8_t>(size_class), fresh);
}

Span* Arena::NewBigSpan(size_t bytes, size_t alignment, Backing backing) {
  if (bytes > kMaxBlock) return nullptr;
  const size_t block_bytes = AlignUp(std::max<size_t>(bytes, 1), kBigBlockStep);
  if (block_bytes <= kMaxMediumBlock && alignment <= kMediumSegmentBytes) {
    const size_t segments = DivideUp(block_bytes, kMediumSegmentBytes);
    // Near a limit on the address space, a large page may fit where a medium one does not.
    if (Span* span = NewSpanIn(medium_, segments, block_bytes, Span::kNoClass, Fresh::kAccept))
      return span;
  }
  return NewLargeSpan(block_bytes, alignment, backing);
}

bool Arena::Release(Span& span) {
  Page& page = *span.page;
  const size_t first = span.first_segment, count = span.segments;
  span.has_class() ? os::RemoveGuards(MemoryOf(span)) : pages_.MakeUsable(MemoryOf(span));
  Unpublish(span);
  if (page.type == PageType::kLarge) {
    pages_.space.Release(page.memory, /*dirty=*/true);
    DeletePage(page);
    return true;
  }
  ReturnSegments(page, first, count);
  if (page.free_segments != kAllSegments) return false;
  ReleaseEmptyPage(page);
  return true;
}

void Arena::ReleaseHeld() {
  if (held_spans_.empty()) return;
  while (Span* span = held_spans_.PopFront()) Release(*span);
  Trim();
}

// New pages are added at the front, so the walk ends however fast the arena grows.
void Arena::ForEachSpanByPage(absl::FunctionRef<void(Span&)> visit) {
  for (bool first = true;; first = false) {
    Locked locked(lock_);
    const Page* page = first ? all_pages_.first() : next_visited_;
    if (page == nullptr) return;
    next_visited_ = page->arena_links.next;
    ForEachSpan(*page, visit);
  }
}

bool Arena::Resize(Span& span, size_t bytes) {
  if (bytes > kMaxBlock) return false;
  bytes = AlignUp(bytes, kBigBlockStep);
  ForgetDirtyTail(span);
  const bool shrinks = bytes < span.grid.block_bytes;
  if (shrinks) pages_.MakeUsable({span.grid.start + bytes, MemoryOf(span).end});
  const bool resized =
      span.page->type == PageType::kLarge ? ResizeLarge(span, bytes) : ResizeMedium(span, bytes);
  if (resized) pages_.CountSpanBytes(bytes - std::exchange(span.grid.block_bytes, bytes));
  if (shrinks) NoteDirtyTail(span);
  return resized;
}

void Arena::MoveAndRelease(Span& from, uintptr_t to) {
  Page& page = *from.page;
  Unpublish(from);
  pages_.space.MoveAndRelease(page.memory, to);
  DeletePage(page);
}

void Arena::Trim() {
  const size_t excess = pages_.ExcessDirtyBytes();
  if (excess == 0) return;
  size_t purged = pages_.space.Purge(excess);
  if (purged < excess) purged += PurgeSegments(excess - purged);
  if (purged == 0) return;
  const int64_t now = os::CoarseNow();
  pages_.budget.Decay(now);
  pages_.budget.OnPurged(purged, now);
}

size_t Arena::PurgeSegments(size_t bytes) {
  const size_t before = dirty_bytes_;
  while (before - dirty_bytes_ < bytes && !dirty_pages_.empty()) {
    Page& page = *dirty_pages_.first();
    // The kernel would otherwise fill the holes again, to rebuild huge pages.
    if (pages_.is_for_malloc && !std::exchange(page.has_holes, true))
      os::AdviseHugePages(page.memory, false);
    ForEachRun(page.dirty_segments,
               [&](size_t first, size_t count) { os::Purge(page.Segments(first, count)); });
    SetDirtySegments(page, 0);
  }
  return before - dirty_bytes_;
}

Span* Arena::NewSpanIn(SegmentPool& pool, size_t segments, size_t block_bytes, uint8_t size_class,
                       Fresh fresh) {
  if (!ReserveSpanRecord()) return nullptr;
  Page* page = pool.FindPage(segments);
  if (page == nullptr || !SegmentPool::HasDirtyRoom(*page, segments)) {
    if (Page* dirty = FindDirtyPage(pool, segments)) {
      page = dirty;
    } else if (pool.type() == PageType::kSmall && pages_.space.dirty_bytes() != 0) {
      page = nullptr;  // A new page will be dirty throughout.
    } else if (fresh == Fresh::kRefuse) {
      return nullptr;
    }
  }
  if (page == nullptr) {
    page = NewPage(pool.type(), pool.page_bytes(), kGranuleBytes, pool.backing(), nullptr);
    if (page == nullptr) return nullptr;
    page->pool = &pool;
    pool.SetFreeSegments(*page, kAllSegments);
  }
  const size_t first = SegmentPool::ChooseSegments(*page, segments);
  return Publish(*page, first, segments, block_bytes, size_class,
                 TakeSegments(*page, first, segments));
}

// Looks at the few pages that have been dirty longest, in either pool of small pages.
Page* Arena::FindDirtyPage(const SegmentPool& pool, size_t segments) const {
  Page* page = dirty_pages_.first();
  for (int tries = 8; page != nullptr && tries > 0; --tries, page = page->dirty_links.next) {
    if (page->type == pool.type() && SegmentPool::HasDirtyRoom(*page, segments)) return page;
  }
  return nullptr;
}

Span* Arena::NewLargeSpan(size_t block_bytes, size_t alignment, Backing backing) {
  if (!ReserveSpanRecord()) return nullptr;
  size_t fresh_bytes = 0;
  Page* page = NewPage(PageType::kLarge, AlignUp(block_bytes, kGranuleBytes),
                       std::max(alignment, kGranuleBytes), backing, &fresh_bytes);
  if (page == nullptr) return nullptr;
  return Publish(*page, 0, 1, block_bytes, Span::kNoClass, fresh_bytes);
}

bool Arena::ReserveSpanRecord() {
  if (!spare_spans_.empty()) return true;
  Span* span = pages_.metadata.New<Span>();
  if (span != nullptr) spare_spans_.PushFront(span);
  return span != nullptr;
}

Span* Arena::Publish(Page& page, size_t first, size_t segments, size_t block_bytes,
                     uint8_t size_class, size_t fresh_bytes) {
  Span* span = new (spare_spans_.PopFront()) Span;
  const Range memory = page.Segments(first, segments);
  span->grid = size_class == Span::kNoClass ? BlockGrid::Single(memory.start, block_bytes)
                                            : BlockGrid::Of(memory, block_bytes);
  span->carved.set(size_class == Span::kNoClass ? 1 : 0);
  span->size_class = size_class;
  span->zeroed = fresh_bytes == memory.size();
  span->has_fresh_memory = fresh_bytes != 0;
  span->page = &page;
  span->serial = ++next_serial_;
  span->first_segment = static_cast<uint8_t>(first);
  span->segments = static_cast<uint8_t>(segments);
  page.span_starts |= BitAt(first);
  pages_.table.Set(memory, span);
  pages_.CountSpanBytes(span->grid.blocks().size());
  if (!span->has_class() && !span->zeroed) NoteDirtyTail(*span);
  return span;
}

void Arena::Unpublish(Span& span) {
  TIDEMARK_ASSERT(span.page->arena == this && pages_.table.Find(span.grid.start) == &span);
  ForgetDirtyTail(span);
  pages_.table.Set(MemoryOf(span), nullptr);
  pages_.CountSpanBytes(-span.grid.blocks().size());
  span.page->span_starts &= ~BitAt(span.first_segment);
  span.serial = 0;
  spare_spans_.PushFront(&span);
}

Page* Arena::NewPage(PageType type, size_t bytes, size_t alignment, Backing backing,
                     size_t* fresh_bytes) {
  Page* page = pages_.metadata.New<Page>();
  if (page == nullptr) return nullptr;
  const auto extent = pages_.space.Acquire(bytes, alignment, backing);
  if (!extent) {
    pages_.metadata.Delete(page);
    return nullptr;
  }
  page->memory = extent->memory;
  page->type = type;
  page->arena = this;
  all_pages_.PushFront(page);
  if (type == PageType::kLarge) {
    NoteFreshMemory(*fresh_bytes = bytes - extent->dirty_bytes);
  } else {
    uint64_t dirty = 0;
    ForEachBit(extent->dirty_granules,
               [&](size_t granule) { dirty |= SegmentsOfGranule(*page, granule); });
    SetDirtySegments(*page, dirty);
  }
  return page;
}

void Arena::DeletePage(Page& page) {
  if (next_visited_ == &page) next_visited_ = page.arena_links.next;
  all_pages_.Remove(&page);
  pages_.metadata.Delete(&page);
}

void Arena::ReleaseEmptyPage(Page& page) {
  const uint64_t dirty = page.dirty_segments;
  SetDirtySegments(page, 0);
  page.pool->SetFreeSegments(page, 0);
  for (size_t granule = 0; granule < page.memory.size() / kGranuleBytes; ++granule) {
    pages_.space.Release(Range::Sized(page.memory.start + granule * kGranuleBytes, kGranuleBytes),
                         (dirty & SegmentsOfGranule(page, granule)) != 0);
  }
  DeletePage(page);
}

// Returns how many of their bytes are fresh, and so known to be zero.
size_t Arena::TakeSegments(Page& page, size_t first, size_t count) {
  const uint64_t taken = BitRun(first, count);
  TIDEMARK_ASSERT((taken & ~page.free_segments) == 0);
  const uint64_t clean = taken & ~page.dirty_segments;
  page.pool->SetFreeSegments(page, page.free_segments & ~taken);
  SetDirtySegments(page, page.dirty_segments & ~taken);
  const size_t fresh_bytes = std::popcount(clean) * page.segment_bytes();
  NoteFreshMemory(fresh_bytes);
  return fresh_bytes;
}

void Arena::ReturnSegments(Page& page, size_t first, size_t count) {
  TIDEMARK_ASSERT((BitRun(first, count) & page.free_segments) == 0);
  page.pool->SetFreeSegments(page, page.free_segments | BitRun(first, count));
  SetDirtySegments(page, page.dirty_segments | BitRun(first, count));
}

void Arena::SetDirtySegments(Page& page, uint64_t dirty_segments) {
  lock_.AssertHeld();
  TIDEMARK_ASSERT(page.pool == nullptr || (dirty_segments & ~page.free_segments) == 0);
  if (dirty_segments == page.dirty_segments) return;
  if (page.dirty_segments != 0) dirty_pages_.Remove(&page);
  if (dirty_segments != 0) dirty_pages_.PushBack(&page);
  dirty_bytes_ -= std::popcount(page.dirty_segments) * page.segment_bytes();
  dirty_bytes_ += std::popcount(dirty_segments) * page.segment_bytes();
  page.dirty_segments = dirty_segments;
  const size_t before = reported_dirty_bytes();
  if (dirty_bytes_ >= before && dirty_bytes_ < before + 2 * kReportingStep) return;
  reported_dirty_bytes_.set(dirty_bytes_ - std::min(dirty_bytes_, kReportingStep));
  pages_.dirty_segment_bytes.add(reported_dirty_bytes() - before);
}

void Arena::NoteFreshMemory(size_t bytes) {
  if (bytes == 0) return;
  if (pages_.budget.purged_recently()) pages_.budget.OnFreshMemory(bytes, os::CoarseNow());
  ExchangeDirtyMemory(bytes);
  PurgeTails();
}

void Arena::ExchangeDirtyMemory(size_t fresh_bytes) {
  const size_t dirty = pages_.space.dirty_bytes() + dirty_bytes_;
  if (dirty == 0 || !pages_.is_for_malloc) return;
  pages_.budget.Decay(os::CoarseNow());
  const size_t wanted = pages_.budget.ToExchange(fresh_bytes, dirty, pages_.space.used_bytes());
  if (wanted == 0) return;
  size_t purged = PurgeSegments(wanted);
  if (purged < wanted) purged += pages_.space.Purge(wanted - purged);
  pages_.budget.OnExchanged(purged);
}

void Arena::NoteDirtyTail(const Span& span) {
  Page& page = *span.page;
  const bool is_large = page.type == PageType::kLarge;
  const size_t least_bytes = is_large ? 256 * kKiB : 64 * kKiB;
  if (MemoryOf(span).size() - span.grid.block_bytes < least_bytes ||
      (!is_large && !pages_.is_for_malloc))
    return;
  if (page.dirty_tails == 0) pages_with_tails_.PushBack(&page);
  page.dirty_tails |= BitAt(span.first_segment);
}

void Arena::ForgetDirtyTail(const Span& span) {
  Page& page = *span.page;
  if (page.dirty_tails != 0 && (page.dirty_tails &= ~BitAt(span.first_segment)) == 0)
    pages_with_tails_.Remove(&page);
}

size_t Arena::PurgeTails() {
  size_t purged = 0;
  while (Page* page = pages_with_tails_.PopFront()) {
    ForEachBit(std::exchange(page->dirty_tails, 0), [&](size_t segment) {
      const Span& span = *pages_.table.Find(page->Segments(segment, 1).start);
      const Range tail{span.grid.blocks().end, MemoryOf(span).end};
      os::Purge(tail);
      purged += tail.size();
    });
  }
  return purged;
}

bool Arena::ResizeMedium(Span& span, size_t bytes) {
  if (bytes > kMaxMediumBlock) return false;
  Page& page = *span.page;
  const size_t old_end = span.first_segment + span.segments;
  const size_t new_end = span.first_segment + DivideUp(bytes, kMediumSegmentBytes);
  if (new_end > old_end) {
    const size_t count = new_end - old_end;
    if (new_end > kSegmentsPerPage || (BitRun(old_end, count) & ~page.free_segments) != 0) {
      return false;
    }
    TakeSegments(page, old_end, count);
    pages_.table.Set(page.Segments(old_end, count), &span);
  } else if (new_end < old_end) {
    pages_.table.Set(page.Segments(new_end, old_end - new_end), nullptr);
    ReturnSegments(page, new_end, old_end - new_end);
  }
  span.segments = static_cast<uint8_t>(new_end - span.first_segment);
  return true;
}

bool Arena::ResizeLarge(Span& span, size_t bytes) {
  Range& memory = span.page->memory;
  const uintptr_t new_end = memory.start + AlignUp(bytes, kGranuleBytes);
  if (new_end > memory.end) {
    const auto extent = pages_.space.AcquireAt({memory.end, new_end}, Backing::kSparse);
    if (!extent) return false;
    NoteFreshMemory(extent->memory.size() - extent->dirty_bytes);
    pages_.table.Set(extent->memory, &span);
  } else if (new_end < memory.end) {
    pages_.table.Set({new_end, memory.end}, nullptr);
    pages_.space.Release({new_end, memory.end}, /*dirty=*/true);
  }
  memory.end = new_end;
  return true;
}

}  // namespace tidemark
