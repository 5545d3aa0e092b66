#ifndef TIDEMARK_SHIM_MALLOC_ALLOCATION_H_
#define TIDEMARK_SHIM_MALLOC_ALLOCATION_H_

// The implementation of malloc, free and their relatives. The fast paths are inline here. The slow
// paths choose between the malloc heap and a region, and add a trailer while stacks are recorded.

#include <cstddef>

#include "allocator/size_classes.h"
#include "shim/runtime.h"
#include "shim/thread_state.h"

namespace tidemark {

enum class Contents : bool { kAny, kZeros };

// Called when memory is exhausted; its result becomes that of the allocation.
using OnFailure = void* (*)(size_t bytes, size_t alignment);
void* FailWithErrno(size_t bytes, size_t alignment);

// Call these as tail calls, so that the stack that they record starts at the host's return address.
void* AllocateSlowly(size_t bytes, size_t alignment, Contents contents, OnFailure on_failure);
void* ReallocateSlowly(void* block, size_t bytes);
void* MoveOwnBlock(void* block, size_t bytes, Span& span);
void FreeSlowly(void* block, Span* span);

// Pops the thread's free list. Null if the slow path is needed.
[[gnu::always_inline]] inline void* TryAllocate(size_t bytes,
                                                ThreadHeap* heap = this_thread.fast_heap) {
  TIDEMARK_ASSERT(!AllocationBan::Active());
  if (bytes <= kMaxTinyBlock) [[likely]] {
    return heap->TryAllocateTiny(TinyClassFor(bytes));
  }
  return bytes <= kMaxSmallBlock ? heap->TryAllocate(ClassFor(bytes)) : nullptr;
}

[[gnu::always_inline]] inline void* Allocate(size_t bytes, OnFailure on_failure = FailWithErrno) {
  if (void* block = TryAllocate(bytes)) [[likely]] {
    return block;
  }
  return AllocateSlowly(bytes, kMinAlignment, Contents::kAny, on_failure);
}

// `alignment` is a power of two.
[[gnu::always_inline]] inline void* AllocateAligned(size_t bytes, size_t alignment,
                                                    OnFailure on_failure = FailWithErrno) {
  alignment = std::max(alignment, kMinAlignment);
  TIDEMARK_ASSERT(!AllocationBan::Active());
  if (FitsSmallPage(bytes, alignment)) [[likely]] {
    void* block = this_thread.fast_heap->TryAllocate(AlignedClassFor(bytes, alignment));
    if (block != nullptr) return block;
  }
  return AllocateSlowly(bytes, alignment, Contents::kAny, on_failure);
}

[[gnu::always_inline]] inline void* Reallocate(void* block, size_t bytes) {
  TIDEMARK_ASSERT(!AllocationBan::Active());
  Span* span = Runtime::Existing().heap.SpanOf(block);
  if (span == nullptr || span->fast_owner.get() != this_thread.fast_heap) [[unlikely]] {
    return ReallocateSlowly(block, bytes);
  }
  return StillSuits(span->grid.block_bytes, bytes) ? block : MoveOwnBlock(block, bytes, *span);
}

[[gnu::always_inline]] inline void Free(void* block) {
  TIDEMARK_ASSERT(!AllocationBan::Active());
  Span* span = Runtime::Existing().heap.SpanOf(block);
  ThreadHeap* heap = this_thread.heap;
  if (span == nullptr || span->fast_owner.get() != heap) [[unlikely]] {
    return FreeSlowly(block, span);
  }
  heap->FreeOwnTiny(*span, block);
}

size_t UsableSize(const void* block);
// What UsableSize would say of a block that this thread allocated now. Zero if it is too large.
size_t UsableSizeFor(size_t bytes, size_t alignment);

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_MALLOC_ALLOCATION_H_
