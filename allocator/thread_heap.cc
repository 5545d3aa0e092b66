#include "allocator/thread_heap.h"

#include <algorithm>

#include "allocator/heap.h"
#include "base/os.h"

namespace tidemark {
namespace {

// A fresh span's free list is built this much at a time, so that untouched memory stays untouched.
constexpr size_t kCarveBytes = 4 * kKiB;
// A thread that has filled this much gets an arena that few others use, and huge pages.
constexpr size_t kBusyThreadBytes = 2 * kMiB;
// Larger blocks are often stacks or buffers that stay mostly untouched.
constexpr size_t kMaxDenseBlock = 8 * kKiB;

size_t CountFree(const Span& span) {
  size_t count = 0;
  for (const FreeBlock* block = span.free_list; block != nullptr; block = block->next) ++count;
  return count;
}

void Enter(Span& span, Span::State state, int32_t countdown) {
  span.countdown_bias = span.used() - countdown;
  span.countdown = countdown;
  span.state = state;
}

}  // namespace

constinit Span ThreadHeap::no_span_;

ThreadHeap::ThreadHeap(Heap& heap, uintptr_t secret) : ThreadHeap() {
  heap_ = &heap;
  secret_ = secret;
}

Arena& ThreadHeap::ArenaFor(size_t bytes) {
  if (own_arena_ != nullptr) return *own_arena_;
  filled_bytes_ += bytes;
  if (filled_bytes_ < kBusyThreadBytes) return heap_->shared_arena();
  return *(own_arena_ = &heap_->NextArena());
}

void ThreadHeap::Flush() {
  outbox_.FlushAll(Send);
  DrainInbox();
  for (Span*& span : current_) {
    if (span != &no_span_ && span->used() == 0) heap_->Release(*std::exchange(span, &no_span_));
  }
}

void ThreadHeap::ReportBadFree(const Span& span, void* pointer) {
  os::Fatal(
      span.grid.IsOnGrid(AddressOf(pointer)) ? "double free" : "free of a pointer into a block",
      AddressOf(pointer));
}

void ThreadHeap::Send(Span& span, RemoteBatch batch) {
  ThreadHeap& owner = *span.owner;
  if (owner.inbox_.Deliver(span, batch)) owner.DrainWhileIdle();
}

void* ThreadHeap::Refill(size_t size_class) {
  if (!inbox_.empty()) DrainInbox();
  Span* span = current_[size_class];
  if (span->free_list == nullptr && span->carved.get() == span->grid.capacity) {
    if (span != &no_span_) RetireFull(*span);
    current_[size_class] = &no_span_;
    span = partial_[size_class].PopFront();
    if (span == nullptr) span = NewSpan(size_class);
    if (span == nullptr) return nullptr;
    // One more than the blocks in use, so that the countdown never reaches zero and the current
    // span is kept even when it is empty.
    Enter(*span, Span::State::kCurrent, span->used() + 1);
    current_[size_class] = span;
  }
  if (span->free_list == nullptr) Carve(*span);
  return TryAllocate(size_class);
}

Span* ThreadHeap::NewSpan(size_t size_class) {
  const bool dense = own_arena_ != nullptr && filled_classes_[size_class] &&
                     kSizeClasses[size_class].block_bytes <= kMaxDenseBlock;
  return heap_->NewSpan(this, ArenaFor(0), [&](Arena& arena) {
    arena.lock().AssertHeld();
    Span* span = arena.NewSpan(size_class, dense ? Backing::kDense : Backing::kSparse);
    if (span != nullptr) span->fast_owner.set(span->owner = this);
    return span;
  });
}

void ThreadHeap::Carve(Span& span) {
  const size_t block_bytes = span.grid.block_bytes;
  const size_t first = span.carved.get();
  const size_t end =
      std::min(span.grid.capacity, span.grid.IndexOf(span.grid.Block(first).end + kCarveBytes));
  const uintptr_t last = span.grid.Block(end - 1).start;
  const uintptr_t secret = secret_;
  for (uintptr_t at = span.grid.Block(first).start; at < last; at += block_bytes) {
    *At<FreeBlock>(at) = {At<FreeBlock>(at + block_bytes), at ^ secret};
  }
  *At<FreeBlock>(last) = {nullptr, last ^ secret};
  // A snapshot taken here must not find carved blocks that have no tag yet.
  std::atomic_signal_fence(std::memory_order_release);
  span.carved.set(static_cast<uint32_t>(end));
  span.free_list = At<FreeBlock>(span.grid.Block(first).start);
  fresh_block_ = span.zeroed && end == first + 1 ? AddressOf(span.free_list) : 0;
}

void ThreadHeap::RetireFull(Span& span) {
  TIDEMARK_ASSERT(static_cast<size_t>(span.used()) == span.grid.capacity);
  Enter(span, Span::State::kFull, static_cast<int32_t>(DivideUp(span.grid.capacity, 8)));
  filled_classes_[span.size_class] = true;
  ArenaFor(span.grid.blocks().size());
}

void ThreadHeap::Reclassify(Span& span) {
  TIDEMARK_ASSERT(span.owner == this && span.state != Span::State::kCurrent);
  TIDEMARK_ASSERT(span.used() + CountFree(span) == span.carved.get());
  if (span.used() > 0) {
    Enter(span, Span::State::kPartial, span.used());
    partial_[span.size_class].PushBack(&span);
    return;
  }
  if (span.state == Span::State::kPartial) partial_[span.size_class].Remove(&span);
  heap_->Release(span);
}

void ThreadHeap::DrainInbox() {
  inbox_.Drain([&](Span& span, RemoteBatch batch) {
    // Skip the write if possible: the link is null already, and the freeing thread probably still
    // has that cache line.
    if (span.free_list != nullptr) batch.last->next = span.free_list;
    span.free_list = batch.first;
    span.countdown -= batch.count;
    if (span.countdown <= 0) Reclassify(span);
  });
}

// An idle heap has no thread to drain its inbox, so the thread that frees into it does. Otherwise
// its empty spans would never be released.
void ThreadHeap::DrainWhileIdle() {
  while (use_.load() == Use::kIdle && !inbox_.empty()) {
    CriticalSection critical;
    Use expected = Use::kIdle;
    if (!use_.compare_exchange_strong(expected, Use::kBorrowed)) return;
    DrainInbox();
    use_.store(Use::kIdle);
  }
}

}  // namespace tidemark
