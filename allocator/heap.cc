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
    : pages_(window_bytes), secret_(os::RandomWord() | BitAt(63) | BitAt(47)) {}

ThreadHeap* Heap::AcquireThreadHeap() {
  Locked locked(lock_);
  for (ThreadHeap** link = &idle_heaps_; *link != nullptr; link = &(*link)->next_idle_) {
    ThreadHeap::Use expected = ThreadHeap::Use::kIdle;
    if ((*link)->use_.compare_exchange_strong(expected, ThreadHeap::Use::kOwned)) {
      return std::exchange(*link, (*link)->next_idle_);
    }
  }
  return pages_.metadata.New<ThreadHeap>(*this, secret_);
}

void Heap::ReleaseThreadHeap(ThreadHeap& thread) {
  thread.Flush();
  thread.use_.store(ThreadHeap::Use::kIdle);
  thread.DrainWhileIdle();
  Locked locked(lock_);
  thread.next_idle_ = std::exchange(idle_heaps_, &thread);
}

void* Heap::Allocate(ThreadHeap& thread, size_t bytes, size_t alignment) {
  if (FitsSmallPage(bytes, alignment)) return thread.Allocate(AlignedClassFor(bytes, alignment));
  const Span* span = NewBigSpan(thread, bytes, alignment, Backing::kDenseInside);
  return span != nullptr ? At(span->grid.start) : nullptr;
}

void* Heap::AllocateZeroed(ThreadHeap& thread, size_t bytes) {
  if (bytes <= kMaxSmallBlock) {
    void* block = thread.Allocate(ClassFor(bytes));
    return block != nullptr ? std::memset(block, 0, bytes) : nullptr;
  }
  // A calloc of more than 128 MiB is usually a sparse table, which huge pages would bloat.
  const Backing backing =
      bytes > 4 * kPageTableWorkBytes ? Backing::kSparse : Backing::kDenseInside;
  const Span* span = NewBigSpan(thread, bytes, kMinAlignment, backing);
  if (span == nullptr) return nullptr;
  ZeroBigBlock(*span);
  return At(span->grid.start);
}

void Heap::Free(ThreadHeap* thread, Span& span, void* block) {
  if (!span.has_class()) {
    if (AddressOf(block) != span.grid.start) {
      os::Fatal("free of a pointer into a block", AddressOf(block));
    }
    Release(span);
  } else if (thread == nullptr) {
    ThreadHeap::FreeUnbatched(span, block);
  } else if (span.owner == thread) {
    thread->FreeLocal(span, block);
  } else {
    thread->FreeRemote(span, block);
  }
}

void* Heap::Reallocate(ThreadHeap& thread, Span& span, void* block, size_t live_bytes,
                       size_t bytes) {
  if (ResizeInPlace(span, bytes)) return block;
  void* moved = nullptr;
  if (bytes <= kMaxSmallBlock) {
    moved = thread.Allocate(ClassFor(bytes));
  } else if (const Span* target = NewBigSpan(thread, bytes, kMinAlignment, Backing::kDense)) {
    moved = At(target->grid.start);
    if (live_bytes >= kPageTableWorkBytes && bytes > span.grid.block_bytes) {
      Arena& arena = *span.page->arena;
      Locked locked(arena.lock());
      arena.MoveAndRelease(span, target->grid.start);
      return moved;
    }
  }
  if (moved == nullptr) return bytes <= span.grid.block_bytes ? block : nullptr;
  std::memcpy(moved, block, std::min(live_bytes, bytes));
  Free(&thread, span, block);
  return moved;
}

bool Heap::ResizeInPlace(Span& span, size_t bytes) {
  const size_t block_bytes = span.grid.block_bytes;
  if (span.has_class()) return StillSuits(block_bytes, bytes);
  if (bytes <= (span.page->type == PageType::kLarge ? kGranuleBytes : kMaxSmallBlock) / 2) {
    return false;
  }
  if (bytes <= block_bytes && block_bytes - bytes < kBigBlockStep) return true;
  Arena& arena = *span.page->arena;
  Locked locked(arena.lock());
  if (!arena.Resize(span, bytes)) return false;
  arena.Trim();
  return true;
}

size_t Heap::Trim(ThreadHeap* thread) {
  if (thread != nullptr) thread->Flush();
  size_t purged = 0;
  ForEachArena([&](Arena& arena) {
    Locked locked(arena.lock());
    purged += arena.PurgeSegments(SIZE_MAX);
  });
  return purged + pages_.space.Purge(kMaxBlock);
}

Heap::Usage Heap::Measure() {
  Usage usage;
  ForEachSpan([&](Span& span) {
    const size_t blocks = span.has_class() ? span.UsedAsSeenFromAfar() : 1;
    usage.span_bytes += span.carved.get() * span.grid.block_bytes;
    usage.allocated_bytes += blocks * span.grid.block_bytes;
    if (span.page->type != PageType::kLarge) return;
    usage.large_bytes += span.grid.block_bytes;
    ++usage.large_blocks;
  });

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
  pages_.holds_spans.set(hold);
  ForEachArena([&](Arena& arena) {
    Locked locked(arena.lock());
    if (!hold) arena.ReleaseHeld();
  });
}

void Heap::ForEachArenaLock(LockVisitor visit) {
  visit(lock_);
  ForEachArena([&](Arena& arena) { visit(arena.lock()); });
}

Arena& Heap::NextArena() {
  Locked locked(lock_);
  std::atomic<Arena*>& slot = arenas_[arenas_given_++ % kMaxArenas];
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

Span* Heap::NewSpan(ThreadHeap* thread, Arena& arena, absl::FunctionRef<Span*(Arena&)> create) {
  const auto create_in = [&](Arena& candidate) {
    Locked locked(candidate.lock());
    return create(candidate);
  };
  Span* span = create_in(arena);
  if (span != nullptr) return span;
  thread->Flush();
  pages_.space.UnmapAllFree();
  ForEachArena([&](Arena& other) {
    if (span == nullptr) span = create_in(other);
  });
  return span;
}

Span* Heap::NewBigSpan(ThreadHeap& thread, size_t bytes, size_t alignment, Backing backing) {
  if (bytes > kMaxBlock) return nullptr;
  return NewSpan(&thread, thread.ArenaFor(bytes), [&](Arena& arena) {
    arena.lock().AssertHeld();
    return arena.NewBigSpan(bytes, alignment, backing);
  });
}

void Heap::Release(Span& span) {
  Arena& home = *span.page->arena;
  {
    Locked locked(home.lock());
    if (pages_.holds_spans.get() && span.grid.block_bytes < os::PageBytes()) return home.Hold(span);
    home.Release(span);
    home.Trim();
  }
  // Any remaining excess is in other arenas, whose threads may never free again to trim them.
  if (pages_.ExcessDirtyBytes() == 0) return;
  ForEachArena([&](Arena& arena) {
    Locked locked(arena.lock());
    arena.Trim();
  });
}

}  // namespace tidemark
