#ifndef TIDEMARK_ALLOCATOR_HEAP_H_
#define TIDEMARK_ALLOCATOR_HEAP_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "allocator/arena.h"
#include "allocator/page_heap.h"
#include "allocator/span.h"
#include "allocator/thread_heap.h"
#include "base/lock.h"

namespace tidemark {

// The malloc heap. Small blocks (up to 256 KiB) come from the calling thread's ThreadHeap. Spans,
// and "big" blocks that have a span to themselves, come from arenas. A ThreadHeap argument must be
// the calling thread's.
class Heap {
 public:
  struct Usage {
    size_t span_bytes = 0;       // Bytes of spans that have been carved into blocks.
    size_t allocated_bytes = 0;  // Blocks, including those still in an outbox.
    size_t dirty_bytes = 0;
    size_t large_bytes = 0;
    size_t large_blocks = 0;
  };

  explicit Heap(size_t window_bytes = kDefaultWindowBytes);

  // Null if memory is exhausted.
  ThreadHeap* AcquireThreadHeap();
  void ReleaseThreadHeap(ThreadHeap& thread);

  // `alignment` is a power of two. Null if memory is exhausted.
  void* Allocate(ThreadHeap& thread, size_t bytes, size_t alignment = kMinAlignment);
  void* AllocateZeroed(ThreadHeap& thread, size_t bytes);

  // `thread` may be null.
  void Free(ThreadHeap* thread, Span& span, void* block);

  // Keeps the first `live_bytes`. On failure returns null and leaves the block as it was.
  void* Reallocate(ThreadHeap& thread, Span& span, void* block, size_t live_bytes, size_t bytes);

  bool ResizeInPlace(Span& span, size_t bytes);

  // Returns as much of all threads' free memory as possible to the kernel. The result is the bytes
  // purged.
  size_t Trim(ThreadHeap* thread);

  Span* SpanOf(const void* block) const { return pages_.table.Find(AddressOf(block)); }
  // What the second word of the block at `address` holds if it is free and not dormant.
  uintptr_t FreeTagFor(uintptr_t address) const { return address ^ secret_; }
  bool IsAllocated(const Span& span, size_t index) const {
    const uintptr_t block = span.grid.Block(index).start;
    return index < span.carved.get() &&
           (!span.has_class() || (!span.DormantAsSeenFromAfar().Has(block - span.grid.start) &&
                                  At<FreeBlock>(block)->tag != FreeTagFor(block)));
  }

  Usage Measure();
  // Like Measure, which visits every span, but may return a cached result. For frequent callers.
  Usage MeasureLately();
  // Calls `visit` with the span's arena locked.
  void ForEachSpan(absl::FunctionRef<void(Span&)> visit);
  // The same, but it never keeps an arena locked for long. Only the service thread may call it.
  void ForEachSpanByPage(absl::FunctionRef<void(Span&)> visit);
  // See PageHeap::holds_spans.
  void HoldSpans(bool hold);
  // In the lock order, these locks come before those of `pages()`.
  void ForEachArenaLock(LockVisitor visit);
  PageHeap& pages() { return pages_; }

 private:
  friend class ThreadHeap;
  static constexpr size_t kMaxArenas = 64;

  Arena& shared_arena() { return shared_arena_; }
  Arena& NextArena();
  void ForEachArena(absl::FunctionRef<void(Arena&)> visit);
  // Calls `create` with the arena locked. If that fails, frees what it can and tries every arena.
  Span* NewSpan(ThreadHeap& thread, Arena& arena, absl::FunctionRef<Span*(Arena&)> create);
  Span* NewBigSpan(ThreadHeap& thread, size_t bytes, size_t alignment);
  Span* NewBigBlock(ThreadHeap& thread, size_t bytes, size_t alignment);
  void* ReallocateToBig(ThreadHeap& thread, Span& span, void* block, size_t live_bytes,
                        size_t bytes);
  // Leak scans tell blocks apart by their spans, and guards and protection are removed when a span
  // is released.
  bool MayKeepBigSpans() const {
    return !pages_.counts_span_bytes && !os::restrictions.guard_regions.get() &&
           !pages_.may_be_protected.get();
  }
  void NoteLender(size_t size_class, ThreadHeap* lender) {
    if (lenders_[size_class] != lender) lenders_[size_class] = lender;
  }
  void Release(Span& span);

  PageHeap pages_;
  const uintptr_t secret_;
  // If this many segments' worth of spans wait in an inbox, the thread that frees into it sweeps
  // it.
  Relaxed<size_t> neglected_segments_;
  Arena shared_arena_{pages_};
  // Sequentially consistent, both, so that a visitor cannot see a half-constructed heap.
  std::atomic<ThreadHeap*> first_heap_ = nullptr;
  // For each size class, a heap that has lately had free blocks to lend.
  alignas(kCacheLineBytes) std::array<std::atomic<ThreadHeap*>, kClassCount> lenders_{};
  std::array<Lock, 16> visit_locks_;  // Heaps are dealt to them in turn.

  Lock lock_;  // Also held while adding an arena.
  ThreadHeap* idle_heaps_ TIDEMARK_GUARDED_BY(lock_) = nullptr;
  std::array<std::atomic<Arena*>, kMaxArenas> arenas_{};
  size_t arenas_given_ TIDEMARK_GUARDED_BY(lock_) = 0;
  size_t heaps_made_ TIDEMARK_GUARDED_BY(lock_) = 0;
  Usage last_usage_ TIDEMARK_GUARDED_BY(lock_);
  int64_t last_usage_until_ TIDEMARK_GUARDED_BY(lock_) = 0;
};

// Zeroes a tiny block that was just allocated. TryAllocate has zeroed its first 16 bytes already.
[[gnu::always_inline]] inline void ZeroAllButHead(Range block) {
  // Fixed-size stores, which may overlap, mispredict less than a call or a loop.
  const size_t bytes = block.size();
  if (bytes <= sizeof(FreeBlock)) return;
  // Not memset: in code that it takes to be cold, GCC makes a slow string instruction even of that.
  using Pair [[gnu::vector_size(16)]] = uint64_t;
  const auto zero_32_bytes = [](uintptr_t at) {
    At<volatile Pair>(at)[0] = Pair{};
    At<volatile Pair>(at)[1] = Pair{};
  };
  if (bytes <= 48) {
    zero_32_bytes(block.end - 32);
  } else if (bytes <= 80) {
    zero_32_bytes(block.start + 16);
    zero_32_bytes(block.end - 32);
  } else {
    // Hide the size, or the compiler emits a string instruction, which is slow to start.
    size_t opaque = bytes;
    asm("" : "+r"(opaque));
    std::memset(At(block.start), 0, opaque);
  }
}

// Zeroes the block of a new big span. A very large one is purged instead of written.
void ZeroBigBlock(const Span& span);

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_HEAP_H_
