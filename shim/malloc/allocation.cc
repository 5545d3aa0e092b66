#include "shim/malloc/allocation.h"

#include <cstring>

#include "profiler/stacks/trailer.h"
#include "shim/export.h"
#include "shim/malloc/foreign_blocks.h"

namespace tidemark {

namespace {

// The managed block at `block`, or none if the address is outside the managed heap. Aborts on an
// interior pointer or a block that is already free.
ManagedBlock FindManaged(const void* block) {
  Collector* collector = Runtime::Existing().collector;
  if (collector == nullptr || !collector->heap().pages().space.extent().Contains(AddressOf(block)))
    return {};
  const ManagedBlock found = collector->heap().BlockAt(AddressOf(block));
  if (found && found.range().start != AddressOf(block))
    os::Fatal("free of a pointer into a block", AddressOf(block));
  if (!found && collector->heap().pages().space.Owns(AddressOf(block))) {
    os::Fatal("free of a managed block that was freed or reclaimed", AddressOf(block));
  }
  return found;
}

bool IsTraced(ManagedBlock block) { return block.span->shape->key == kTracedShape.key; }

Range RangeOf(const Span& span, const void* block) {
  return Range::Sized(AddressOf(block), span.grid.block_bytes);
}

// The host's call that is being served.
struct Call {
  // Only operator new has failure handlers of its own.
  Allocator function() const {
    if (on_failure == nullptr) return Allocator::kRealloc;
    if (on_failure != FailWithErrno)
      return this_thread.last_array_new == caller.return_address() ? Allocator::kNewArray
                                                                   : Allocator::kNew;
    return contents == Contents::kZeros ? Allocator::kCalloc
           : alignment > kMinAlignment  ? Allocator::kAligned
                                        : Allocator::kMalloc;
  }

  Caller caller;
  size_t alignment = kMinAlignment;
  Contents contents = Contents::kAny;
  OnFailure on_failure = nullptr;  // Null for realloc.
};

size_t RequestedBytesOf(Range block) {
  return Trailer::Read(block, Runtime::Existing().stacks->sites()).bytes;
}

// The last step of every allocation that records its stack.
[[gnu::always_inline]] inline void* AddTrailer(Runtime& runtime, void* block, size_t block_bytes,
                                               size_t bytes, const Call& call) {
  Stacks& stacks = *runtime.stacks;
  SiteId site = kUnknownSite;
  this_thread.is_idle_since_fork = false;
  if (this_thread.ignores_leaks > 0) [[unlikely]] {
    site = kIgnoredSite;
  } else if (TraceCache* traces = this_thread.Traces()) {
    site = stacks.SiteOf(*traces, call.caller, [&] { return call.function(); });
  }
  Trailer::Write(Range::Sized(AddressOf(block), block_bytes), stacks.sites(), site, bytes);
  return Materialize(block);
}

size_t ManagedBytesOf(Collector& collector, const void* block) {
  return collector.heap().BlockAt(AddressOf(block)).span->grid.block_bytes;
}

void* AllocateInRegion(Runtime& runtime, size_t bytes, const Call& call) {
  const size_t alignment = call.alignment;
  Mutator* mutator = this_thread.ManagedMutator();
  if (mutator == nullptr) return nullptr;
  Collector& collector = *runtime.collector;
  Region& region = *this_thread.region;
  const Shape& shape = runtime.stacks != nullptr ? kTracedShape : kConservativeShape;
  void* block = bytes <= kMaxTinyBlock && alignment == kMinAlignment
                    ? mutator->TryAllocate(region, shape, ClassFor(bytes + shape.padding))
                    : nullptr;
  if (block == nullptr) block = collector.Allocate(*mutator, region, shape, bytes, alignment);
  if (block == nullptr || runtime.stacks == nullptr) return block;
  return AddTrailer(runtime, block, ManagedBytesOf(collector, block), bytes, call);
}

void* AllocateUnmanaged(Heap& heap, size_t bytes, size_t alignment, Contents contents) {
  ThreadHeap* thread = this_thread.Heap();
  if (thread == nullptr) return nullptr;
  if (contents == Contents::kAny) return heap.Allocate(*thread, bytes, alignment);
  if (alignment == kMinAlignment) return heap.AllocateZeroed(*thread, bytes);
  void* block = heap.Allocate(*thread, bytes, alignment);
  return block != nullptr ? std::memset(block, 0, bytes) : nullptr;
}

// While leak scans are on, new blocks are zeroed, since stale pointers in them would hide leaks and
// name wrong holders. OS pages that hold only zeros are left alone, or they would become resident.
void Wipe(Range bytes) {
  for (uintptr_t at = bytes.start; at < bytes.end;) {
    const Range part{at, std::min(bytes.end, AlignUp(at + 1, 4 * kKiB))};
    if (!IsAllZeros(part)) std::memset(At(at), 0, part.size());
    at = part.end;
  }
}

// Wipes a block that was just allocated, from `first` up to `bytes`.
void WipeNew(Heap& heap, void* block, size_t first, size_t bytes) {
  const Span& span = *heap.SpanOf(block);
  const Range part{AddressOf(block) + first, AddressOf(block) + bytes};
  if (span.has_class() ? this_thread.heap->TakeIfFresh(block) : span.zeroed) return;
  // Reading so much would cost more than faulting it in again.
  const Range pages =
      part.size() >= 32 * kMiB ? part.Inward(kGranuleBytes) : Range{part.end, part.end};
  if (!pages.empty()) os::Purge(pages);
  Wipe({part.start, pages.start});
  Wipe({pages.end, part.end});
}

// Call once the trailer is written, so that a census finds the block's site.
void TellProfiler(Runtime& runtime) {
  if (Profiler* profiler = runtime.profiler) profiler->NoteAllocation();
}

[[gnu::noinline]] void* AllocateRoomForTrailer(Heap& heap, size_t bytes, size_t alignment,
                                               Contents contents) {
  if (bytes > kMaxBlock) return nullptr;
  // Defer stops. A big block counts as allocated before its address is in any register, so a scan
  // in between would find it lost.
  const CriticalSection critical;
  void* block = AllocateUnmanaged(heap, bytes + Trailer::kBytes, alignment, contents);
  if (block != nullptr && contents == Contents::kAny)
    WipeNew(heap, block, 0, AlignUp(bytes, kWordBytes));
  return Materialize(block);
}

[[gnu::always_inline]] inline void* AllocateWithTrailer(Runtime& runtime, size_t bytes,
                                                        const Call& call) {
  void* block = nullptr;
  size_t block_bytes = 0;
  if (bytes <= kMaxTinyBlock - Trailer::kBytes && call.alignment == kMinAlignment) [[likely]] {
    const size_t size_class = TinyClassFor(bytes + Trailer::kBytes);
    block = this_thread.heap->TryAllocateTiny(size_class);
    block_bytes = kSizeClasses[size_class].block_bytes;
  }
  const bool is_tiny = block != nullptr;
  if (is_tiny) [[likely]] {
    ZeroAllButHead(Range::Sized(AddressOf(block), block_bytes));
  } else {
    block = AllocateRoomForTrailer(runtime.heap, bytes, call.alignment, call.contents);
    if (block == nullptr) return nullptr;
    block_bytes = runtime.heap.SpanOf(block)->grid.block_bytes;
  }
  block = AddTrailer(runtime, block, block_bytes, bytes, call);
  if (!is_tiny) [[unlikely]] {
    TellProfiler(runtime);
  }
  return block;
}

[[gnu::noinline]] void* AllocateInAnyMode(size_t bytes, size_t alignment, Contents contents,
                                          OnFailure on_failure, Caller caller) {
  const Call call{caller, alignment, contents, on_failure};
  Runtime& runtime = Runtime::Get();
  // Inside a critical section, malloc was called on our own behalf. It must not use the region,
  // where it could wait for a cycle.
  const bool in_region = this_thread.region != nullptr && !CriticalSection::Active();
  void* block = this_thread.diverted_to != nullptr ? this_thread.diverted_to(bytes, alignment)
                : in_region                        ? AllocateInRegion(runtime, bytes, call)
                : runtime.blocks_have_trailers()
                    ? AllocateWithTrailer(runtime, bytes, call)
                    : AllocateUnmanaged(runtime.heap, bytes, alignment, contents);
  this_thread.ReturnIfEnded();
  return block != nullptr ? block : on_failure(bytes, alignment);
}

void TellOfFree(Runtime& runtime, Span& span, void* block) {
  if (span.extension != nullptr) runtime.profiler.load()->suspects().OnFree(span, block);
  runtime.registry.OnFreed(RangeOf(span, block));
}

// Pinning can fail, so the new block is pinned before the old one is freed.
void* ReallocatePinned(Runtime& runtime, ThreadHeap& thread, Span& span, void* block,
                       size_t live_bytes, size_t bytes) {
  Heap& heap = runtime.heap;
  const Range old = RangeOf(span, block);
  if (heap.ResizeInPlace(span, bytes)) {
    runtime.registry.OnUnmapped(old);
    return block;
  }
  void* moved = heap.Allocate(thread, bytes);
  if (moved == nullptr) return nullptr;
  Span& target = *heap.SpanOf(moved);
  target.fast_owner.set(nullptr);
  if (runtime.registry.Pin(AddressOf(moved), runtime.registry.PinsOf(old.start)) != 0) {
    heap.Free(&thread, target, moved);
    return nullptr;
  }
  std::memcpy(moved, block, std::min(live_bytes, bytes));
  TellOfFree(runtime, span, block);
  heap.Free(&thread, span, block);
  return moved;
}

void* ResizeOrMove(Runtime& runtime, ThreadHeap& thread, Span& span, void* block, size_t live_bytes,
                   size_t bytes) {
  // Defer stops, or a scan could find a big block lost while its address is in no register.
  const CriticalSection critical;
  const bool watched = span.fast_owner.get() == nullptr;
  const bool pinned = watched && runtime.registry.PinsOf(AddressOf(block)) != 0;
  if (watched && !pinned) TellOfFree(runtime, span, block);
  return Materialize(pinned ? ReallocatePinned(runtime, thread, span, block, live_bytes, bytes)
                            : runtime.heap.Reallocate(thread, span, block, live_bytes, bytes));
}

void* ReallocateUnmanaged(Runtime& runtime, Span& span, void* block, size_t bytes, Caller caller) {
  ThreadHeap* thread = this_thread.Heap();
  if (thread == nullptr || bytes > kMaxBlock) return nullptr;
  if (!runtime.blocks_have_trailers())
    return ResizeOrMove(runtime, *thread, span, block, span.grid.block_bytes, bytes);

  const size_t live_bytes = RequestedBytesOf(RangeOf(span, block)),
               old_block_bytes = span.grid.block_bytes;
  // Until the new trailer is there, a scan would not know how much of the block to read.
  const CriticalSection critical;
  void* moved = ResizeOrMove(runtime, *thread, span, block, live_bytes, bytes + Trailer::kBytes);
  if (moved == nullptr) return nullptr;
  if (bytes > live_bytes && moved != block) WipeNew(runtime.heap, moved, live_bytes, bytes);
  // What a big block gains in place is mostly fresh, and reading it would cost a fault for each
  // page.
  if (bytes > live_bytes && moved == block)
    Wipe({AddressOf(block) + live_bytes, AddressOf(block) + std::min(bytes, old_block_bytes)});
  moved = AddTrailer(runtime, moved, runtime.heap.SpanOf(moved)->grid.block_bytes, bytes, {caller});
  TellProfiler(runtime);
  return moved;
}

void* ReallocateManaged(Runtime& runtime, ManagedBlock block, size_t bytes, Caller caller) {
  Mutator* mutator = this_thread.ManagedMutator();
  if (mutator == nullptr) return nullptr;
  Collector& collector = *runtime.collector;
  const bool traced = IsTraced(block);
  const size_t live_bytes = traced ? RequestedBytesOf(block.range()) : block.span->usable_bytes();
  void* moved = collector.Reallocate(*mutator, block, live_bytes, bytes);
  if (moved == nullptr || !traced) return moved;
  return AddTrailer(runtime, moved, ManagedBytesOf(collector, moved), bytes, {caller});
}

}  // namespace

void* FailWithErrno(size_t, size_t) { return Failure(ENOMEM); }

void* AllocateSlowly(size_t bytes, size_t alignment, Contents contents, OnFailure on_failure) {
  const Caller caller = Caller::OfThisFunction();
  Runtime& runtime = Runtime::Existing();
  ThreadState& thread = this_thread;
  if (thread.fast_heap != &no_thread_heap) {
    if (bytes <= kMaxSmallBlock && alignment == kMinAlignment && contents == Contents::kAny) {
      if (void* block = thread.fast_heap->Allocate(ClassFor(bytes))) return block;
    }
  } else if (runtime.stacks != nullptr) {
    runtime.stacks->WatchLoader(caller);
    // This block is ours and not the host's, and is never freed.
    if (bytes > kMaxTinyBlock && RuleLearner::IsAllocatingState(caller.return_address()))
      return runtime.heap.pages().metadata.Allocate(bytes);
    // The common case while leak scans are on. An ended thread has no `traces`, so it skips this.
    if (thread.traces != nullptr && thread.region == nullptr && thread.diverted_to == nullptr &&
        runtime.blocks_have_trailers()) {
      if (void* block =
              AllocateWithTrailer(runtime, bytes, {caller, alignment, contents, on_failure}))
        return block;
    }
  }
  // Materialize prevents a tail call: `caller` points into this frame.
  return Materialize(AllocateInAnyMode(bytes, alignment, contents, on_failure, caller));
}

[[gnu::noinline]] void* MoveOwnBlock(void* block, size_t bytes, Span& span) {
  void* moved = TryAllocate(bytes);
  if (moved == nullptr) return ReallocateSlowly(block, bytes);
  std::memcpy(moved, block, std::min(bytes, span.grid.block_bytes));
  this_thread.heap->FreeOwnTiny(span, block);
  return moved;
}

void* ReallocateSlowly(void* block, size_t bytes) {
  const Caller caller = Caller::OfThisFunction();
  Runtime& runtime = Runtime::Existing();
  Span* span = runtime.heap.SpanOf(block);
  void* moved = nullptr;
  if (runtime.stacks != nullptr) runtime.stacks->WatchLoader(caller);
  if (span != nullptr && span->fast_owner.get() != nullptr &&
      this_thread.fast_heap != &no_thread_heap) {
    moved = runtime.heap.Reallocate(*this_thread.heap, *span, block, span->grid.block_bytes, bytes);
  } else if (span != nullptr) {
    moved = ReallocateUnmanaged(runtime, *span, block, bytes, caller);
  } else if (const ManagedBlock managed = FindManaged(block)) {
    moved = ReallocateManaged(runtime, managed, bytes, caller);
    Materialize(block);  // `managed` alone would not keep it alive.
  } else {
    return ReallocateForeign(block, bytes);
  }
  this_thread.ReturnIfEnded();
  return moved != nullptr ? moved : Failure(ENOMEM);
}

namespace {

[[gnu::noinline]] void FreeAnyBlock(void* block, Span* span) {
  ThreadState& thread = this_thread;
  Runtime& runtime = Runtime::Existing();
  if (span == nullptr) {
    const ManagedBlock managed = FindManaged(block);
    if (!managed) return FreeForeign(block);
    runtime.collector.load()->Free(managed);
    Materialize(block);  // `managed` alone would not keep it alive.
    return;
  }
  ThreadHeap* heap = thread.ended ? nullptr : thread.Heap();
  // Defer stops, or a scan could find a big block lost once its address has left the registers.
  const CriticalSection critical;
  TellOfFree(runtime, *span, block);
  runtime.heap.Free(heap, *span, block);
}

}  // namespace

void FreeSlowly(void* block, Span* span) {
  ThreadHeap* heap = this_thread.heap;
  if (span != nullptr && span->fast_owner.get() != nullptr && heap != &no_thread_heap) [[likely]] {
    return heap->Free(*span, block);
  }
  if (block != nullptr) FreeAnyBlock(block, span);
}

size_t UsableSize(const void* block) {
  if (block == nullptr) return 0;
  Runtime& runtime = Runtime::Existing();
  if (const Span* span = runtime.heap.SpanOf(block)) {
    return runtime.blocks_have_trailers() ? RequestedBytesOf(RangeOf(*span, block))
                                          : span->grid.block_bytes;
  }
  const ManagedBlock managed = FindManaged(block);
  if (!managed) return UsableSizeOfForeign(block);
  return IsTraced(managed) ? RequestedBytesOf(managed.range()) : managed.span->usable_bytes();
}

size_t UsableSizeFor(size_t bytes, size_t alignment) {
  if (bytes > kMaxBlock || alignment > kMaxBlock) return 0;
  const Runtime& runtime = Runtime::Get();
  const bool in_region = this_thread.region != nullptr;
  if (in_region ? runtime.stacks != nullptr : runtime.blocks_have_trailers()) return bytes;
  const size_t padding = in_region ? kConservativeShape.padding : 0;
  return BlockBytesFor(bytes + padding, alignment) - padding;
}

}  // namespace tidemark
