#include "allocator/heap.h"

#include <algorithm>
#include <cstring>

#include "allocator/size_classes.h"
#include "base/os.h"

namespace tidemark {
namespace {

// Below this, copying into memory that is resident already beats moving page tables, and zeroing
// by hand beats faulting in again.
constexpr size_t kPageTableWorkBytes = 32 * kMiB;

// Gives huge pages to about `bytes` of a large block. Its last granule gets one only if little of
// that is wasted.
void AdviseHugeStart(const Span& span, size_t bytes) {
  const Range block = span.grid.blocks(), memory = MemoryOf(span);
  const bool wastes_little = memory.end - block.end <= block.size() / 8;
  const uintptr_t end = bytes >= block.size() && wastes_little
                            ? memory.end
                            : AlignDown(block.start + std::min(bytes, block.size()), kGranuleBytes);
  os::AdviseHugePages({block.start, end}, true);
}

}  // namespace

void ZeroBigBlock(const Span& span) {
  if (span.zeroed) return;
  if (span.grid.block_bytes >= kPageTableWorkBytes) {
    os::Purge(MemoryOf(span));
  } else {
    std::memset(At(span.grid.start), 0, span.grid.block_bytes);
  }
}

// The top bit keeps a tag from being zero, and bit 47 keeps it from looking like an address.
Heap::Heap(size_t window_bytes)
    : pages_(window_bytes), secret_(os::RandomWord() | BitAt(63) | BitAt(47)) {
  pages_.is_for_malloc = true;
}

ThreadHeap* Heap::AcquireThreadHeap() {
  Locked locked(lock_);
  if (idle_heaps_ != nullptr) return std::exchange(idle_heaps_, idle_heaps_->next_idle_);
  auto* thread = pages_.metadata.New<ThreadHeap>(*this, secret_,
                                                 visit_locks_[heaps_made_++ % visit_locks_.size()]);
  if (thread == nullptr) return nullptr;
  // So that all inboxes together keep little from being released.
  neglected_segments_.set(std::clamp<size_t>(1024 / heaps_made_, 8, 128));
  thread->next_ = first_heap_;
  return first_heap_ = thread;
}

void Heap::ReleaseThreadHeap(ThreadHeap& thread) {
  thread.Flush();
  Locked locked(lock_);
  thread.next_idle_ = std::exchange(idle_heaps_, &thread);
}

void* Heap::Allocate(ThreadHeap& thread, size_t bytes, size_t alignment) {
  if (FitsSmallPage(bytes, alignment)) return thread.Allocate(AlignedClassFor(bytes, alignment));
  const Span* span = NewBigBlock(thread, bytes, alignment);
  return span != nullptr ? At(span->grid.start) : nullptr;
}

void* Heap::AllocateZeroed(ThreadHeap& thread, size_t bytes) {
  if (bytes <= kMaxSmallBlock) {
    thread.fresh_block_ = 0;
    void* block = thread.Allocate(ClassFor(bytes));
    return block == nullptr || thread.TakeIfFresh(block) ? block : std::memset(block, 0, bytes);
  }
  const Span* span = NewBigBlock(thread, bytes, kMinAlignment);
  if (span == nullptr) return nullptr;
  // Writing would make the fresh part resident, which the host may never touch.
  span->has_fresh_memory && !span->zeroed ? os::Purge(MemoryOf(*span)) : ZeroBigBlock(*span);
  return At(span->grid.start);
}

void Heap::Free(ThreadHeap* thread, Span& span, void* block) {
  if (span.has_class())
    return thread != nullptr ? thread->Free(span, block) : ThreadHeap::FreeUnbatched(span, block);
  if (AddressOf(block) != span.grid.start)
    os::Fatal("free of a pointer into a block", AddressOf(block));
  if (span.carved.get() == 0) os::Fatal("double free", AddressOf(block));
  if (thread != nullptr) thread->evidence_.BeforeFree(span.grid.blocks());
  if (thread == nullptr || !MayKeepBigSpans() || !thread->KeepBig(span)) Release(span);
}

void* Heap::Reallocate(ThreadHeap& thread, Span& span, void* block, size_t live_bytes,
                       size_t bytes) {
  if (ResizeInPlace(span, bytes)) return block;
  if (bytes > kMaxSmallBlock) return ReallocateToBig(thread, span, block, live_bytes, bytes);
  void* moved = thread.Allocate(ClassFor(bytes));
  if (moved == nullptr) return bytes <= span.grid.block_bytes ? block : nullptr;
  std::memcpy(moved, block, std::min(live_bytes, bytes));
  Free(&thread, span, block);
  return moved;
}

void* Heap::ReallocateToBig(ThreadHeap& thread, Span& span, void* block, size_t live_bytes,
                            size_t bytes) {
  const Span* target = NewBigSpan(thread, bytes, kMinAlignment);
  if (target == nullptr) return bytes <= span.grid.block_bytes ? block : nullptr;
  const bool is_large = span.page->type == PageType::kLarge;
  const bool may_be_huge = target->page->type == PageType::kLarge && target->has_fresh_memory;
  const bool filled =
      !may_be_huge || (live_bytes >= kGranuleBytes / 2 &&
                       FillEvidence::IsFilled(Range::Sized(AddressOf(block), live_bytes)));
  if (may_be_huge && filled) AdviseHugeStart(*target, 2 * live_bytes);
  // Only a large block that is not filled shows that its successor will not be.
  if (!filled && !is_large) AdviseHugeStart(*target, thread.evidence_.BetOn(target->grid.blocks()));
  // A copy would also make the untouched part of a sparse block resident.
  if (is_large && bytes > span.grid.block_bytes && (live_bytes >= kPageTableWorkBytes || !filled)) {
    Arena& arena = *span.page->arena;
    Locked locked(arena.lock());
    arena.MoveAndRelease(span, target->grid.start);
  } else {
    std::memcpy(At(target->grid.start), block, std::min(live_bytes, bytes));
    Free(&thread, span, block);
  }
  return At(target->grid.start);
}

bool Heap::ResizeInPlace(Span& span, size_t bytes) {
  const size_t block_bytes = span.grid.block_bytes;
  if (span.has_class()) return StillSuits(block_bytes, bytes);
  if (bytes <= (span.page->type == PageType::kLarge ? kGranuleBytes : kMaxSmallBlock) / 2) {
    return false;
  }
  if (bytes <= block_bytes && block_bytes - bytes < kBigBlockStep) return true;
  const size_t old_memory_bytes = MemoryOf(span).size();
  Arena& arena = *span.page->arena;
  if (Locked locked(arena.lock()); arena.Resize(span, bytes)) {
    arena.Trim();
  } else {
    return false;
  }
  // The block's recent end tells whether its new end will be filled.
  const uintptr_t old_end = span.grid.start + block_bytes;
  if (span.page->type == PageType::kLarge && MemoryOf(span).size() > old_memory_bytes &&
      FillEvidence::IsFilled({old_end - block_bytes / 2, old_end}))
    os::AdviseHugePages(
        Range::Sized(span.grid.start + old_memory_bytes, AlignDown(block_bytes, kGranuleBytes))
            .Intersect(MemoryOf(span)),
        true);
  return true;
}

size_t Heap::Trim(ThreadHeap* thread) {
  if (thread != nullptr) thread->Flush();
  size_t purged = 0;
  for (ThreadHeap* each = first_heap_; each != nullptr; each = each->next_)
    purged += each->TrimAsVisitor();
  ForEachArena([&](Arena& arena) {
    Locked locked(arena.lock());
    purged += arena.PurgeSegments(SIZE_MAX) + arena.PurgeTails();
  });
  return purged + pages_.space.Purge(kMaxBlock);
}

Heap::Usage Heap::Measure() {
  Usage usage;
  ForEachSpan([&](Span& span) {
    const auto blocks = static_cast<size_t>(span.UsedAsSeenFromAfar());  // The sum wraps back.
    usage.span_bytes += span.carved.get() * span.grid.block_bytes;
    usage.allocated_bytes += blocks * span.grid.block_bytes;
    if (span.page->type != PageType::kLarge || blocks == 0) return;
    usage.large_bytes += span.grid.block_bytes;
    ++usage.large_blocks;
  });

  if (usage.allocated_bytes > kMaxBlock) usage.allocated_bytes = 0;
  usage.dirty_bytes = pages_.dirty_bytes();
  return usage;
}

Heap::Usage Heap::MeasureLately() {
  const int64_t start = os::Now();
  if (Locked locked(lock_); start < last_usage_until_) return last_usage_;
  const Usage usage = Measure();
  const int64_t end = os::Now();
  Locked locked(lock_);
  // Cache the result for 100 times as long as measuring took, unless that was under 100 us.
  last_usage_until_ = end - start < 100 * kMicrosecond ? 0 : end + 100 * (end - start);
  return last_usage_ = usage;
}

void Heap::ForEachSpan(absl::FunctionRef<void(Span&)> visit) {
  ForEachArena([&](Arena& arena) {
    Locked locked(arena.lock());
    arena.ForEachPage([&](const Page& page) { arena.ForEachSpan(page, visit); });
  });
}

void Heap::ForEachSpanByPage(absl::FunctionRef<void(Span&)> visit) {
  ForEachArena([&](Arena& arena) { arena.ForEachSpanByPage(visit); });
}

void Heap::HoldSpans(bool hold) {
  pages_.SetHoldsSpans(hold);
  ForEachArena([&](Arena& arena) {
    Locked locked(arena.lock());
    if (!hold) arena.ReleaseHeld();
  });
}

void Heap::ForEachArenaLock(LockVisitor visit) {
  for (Lock& lock : visit_locks_) visit(lock);
  visit(lock_);
  ForEachArena([&](Arena& arena) { visit(arena.lock()); });
}

Arena& Heap::NextArena() {
  Locked locked(lock_);
  // The first busy thread stays where it is, and goes on using the free memory there.
  if (arenas_given_++ == 0) return shared_arena_;
  std::atomic<Arena*>& slot = arenas_[arenas_given_ % kMaxArenas];
  // Sequentially consistent: ForEachArena reads the slots without the lock, and must not see an
  // arena that is half constructed.
  if (slot == nullptr && !Lock::ThreadHoldsAll()) slot = pages_.metadata.New<Arena>(pages_);
  return slot != nullptr ? *slot : shared_arena_;
}

void Heap::ForEachArena(absl::FunctionRef<void(Arena&)> visit) {
  visit(shared_arena_);
  for (Arena* arena : arenas_) {
    if (arena != nullptr) visit(*arena);
  }
}

Span* Heap::NewSpan(ThreadHeap& thread, Arena& arena, absl::FunctionRef<Span*(Arena&)> create) {
  const auto create_in = [&](Arena& candidate) {
    Locked locked(candidate.lock());
    return create(candidate);
  };
  Span* span = create_in(arena);
  if (span != nullptr) return span;
  thread.Flush();
  for (ThreadHeap* each = first_heap_; each != nullptr; each = each->next_) each->SweepAsVisitor();
  pages_.space.UnmapAllFree();
  ForEachArena([&](Arena& other) {
    if (span == nullptr) span = create_in(other);
  });
  return span;
}

Span* Heap::NewBigSpan(ThreadHeap& thread, size_t bytes, size_t alignment) {
  if (bytes > kMaxBlock) return nullptr;
  return NewSpan(thread, thread.ArenaFor(bytes), [&](Arena& arena) {
    arena.lock().AssertHeld();
    return arena.NewBigSpan(bytes, alignment, Backing::kSparse);
  });
}

Span* Heap::NewBigBlock(ThreadHeap& thread, size_t bytes, size_t alignment) {
  const ThreadHeap::Claim claim(thread);
  if (thread.spares_.is_eager() && bytes <= SpareSpans::kMaxBigBytes &&
      alignment == kMinAlignment && MayKeepBigSpans()) {
    bytes = SpareSpans::RoundUpBig(bytes);
    if (Span* spare = thread.spares_.Take(SpareSpans::KindOfBig(bytes))) {
      spare->carved.set(1);
      return spare;
    }
  }
  Span* span = NewBigSpan(thread, bytes, alignment);
  if (span == nullptr) return nullptr;
  thread.spares_.NoteTrip(span->has_fresh_memory);
  if (!span->has_fresh_memory) return span;
  if (span->page->type == PageType::kLarge)
    AdviseHugeStart(*span, thread.evidence_.BetOn(span->grid.blocks()));
  thread.RetireHoardingCurrents();
  thread.VisitNextIfAsleep();
  return span;
}

void Heap::Release(Span& span) {
  Arena& home = *span.page->arena;
  {
    Locked locked(home.lock());
    if (pages_.holds_spans() && span.grid.block_bytes < os::PageBytes()) return home.Hold(span);
    home.Release(span);
    home.Trim();
  }
  // Any remaining excess is in other arenas, whose threads may never free again to trim them.
  if (pages_.ExcessDirtyBytes() == 0) return;
  Arena* dirtiest = &home;
  ForEachArena([&](Arena& arena) {
    if (arena.reported_dirty_bytes() > dirtiest->reported_dirty_bytes()) dirtiest = &arena;
  });
  Locked locked(dirtiest->lock());
  dirtiest->Trim();
}

}  // namespace tidemark
