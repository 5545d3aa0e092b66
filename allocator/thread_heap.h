#ifndef TIDEMARK_ALLOCATOR_THREAD_HEAP_H_
#define TIDEMARK_ALLOCATOR_THREAD_HEAP_H_

#include <array>
#include <atomic>
#include <bitset>
#include <cstddef>
#include <cstdint>

#include "allocator/arena.h"
#include "allocator/remote_frees.h"
#include "allocator/size_classes.h"
#include "allocator/span.h"
#include "base/list.h"

namespace tidemark {

class Heap;

// The spans from which one thread allocates small blocks, without a lock. A span keeps its owner
// for life: when a thread ends, its whole heap waits, idle, for the next thread.
//
// Each size class has one current span. A span that runs out becomes full and is on no list. Once
// an eighth of its blocks are free it becomes partial, and is queued for reuse. Once all are free
// it returns to its arena.
class ThreadHeap {
 public:
  // An empty heap, on which TryAllocate always fails, so the fast paths need no test for "no heap".
  constexpr ThreadHeap() { current_.fill(&no_span_); }
  ThreadHeap(Heap& heap, uintptr_t secret);

  // Null if the current span has no free block.
  void* TryAllocate(size_t size_class) {
    Span& span = *current_[size_class];
    FreeBlock* block = span.free_list;
    if (block == nullptr) [[unlikely]] {
      return nullptr;
    }
    TIDEMARK_ASSERT(block->tag == (AddressOf(block) ^ secret_));
    span.free_list = block->next;
    // The next block may be in the cache of the thread that freed it.
    __builtin_prefetch(span.free_list, 1);
    ++span.countdown;
    *block = {};
    return block;
  }

  // Null if memory is exhausted.
  void* Allocate(size_t size_class) {
    void* block = TryAllocate(size_class);
    return block != nullptr ? block : Refill(size_class);
  }

  // This heap must own `span`.
  void FreeLocal(Span& span, void* pointer) {
    FreeBlock* block = TagAsFree(span, pointer, secret_);
    TIDEMARK_ASSERT(span.owner == this && span.used() > 0);
    block->next = span.free_list;
    span.free_list = block;
    if (--span.countdown == 0) [[unlikely]] {
      Reclassify(span);
    }
  }

  void FreeRemote(Span& span, void* pointer) {
    outbox_.Add(span, TagAsFree(span, pointer, secret_), Send);
  }

  // For a thread without a heap.
  static void FreeUnbatched(Span& span, void* pointer) {
    FreeBlock* block = TagAsFree(span, pointer, span.owner->secret_);
    Send(span, {block, block, 1});
  }

  // A hint that `block`, just allocated, has never been written. It is kept only for the last block
  // that was carved on its own, until this is called.
  bool TakeIfFresh(const void* block) { return std::exchange(fresh_block_, 0) == AddressOf(block); }

  // Counts `bytes` as used by this thread, and returns its arena: the shared one until the thread
  // has used 2 MiB.
  Arena& ArenaFor(size_t bytes);

  // Sends what waits in the outbox, and gives up every span that is empty.
  void Flush();

 private:
  friend class Heap;
  enum class Use : uint8_t { kOwned, kIdle, kBorrowed };

  static FreeBlock* TagAsFree(const Span& span, void* pointer, uintptr_t secret) {
    auto* block = static_cast<FreeBlock*>(pointer);
    const uintptr_t tag = AddressOf(block) ^ secret;
    if (!span.grid.IsOnGrid(AddressOf(block)) || block->tag == tag) [[unlikely]] {
      ReportBadFree(span, pointer);
    }
    block->tag = tag;
    return block;
  }
  [[noreturn, gnu::cold]] static void ReportBadFree(const Span& span, void* pointer);
  static void Send(Span& span, RemoteBatch batch);

  void* Refill(size_t size_class);
  Span* NewSpan(size_t size_class);
  void Carve(Span& span);
  void RetireFull(Span& span);
  void Reclassify(Span& span);
  void DrainInbox();
  void DrainWhileIdle();

  static Span no_span_;

  uintptr_t secret_ = 0;
  std::array<Span*, kClassCount> current_{};
  std::array<List<Span>, kClassCount> partial_;
  Outbox outbox_;
  Heap* heap_ = nullptr;
  Arena* own_arena_ = nullptr;
  size_t filled_bytes_ = 0;
  uintptr_t fresh_block_ = 0;
  std::bitset<kClassCount> filled_classes_;
  ThreadHeap* next_idle_ = nullptr;
  Inbox inbox_;
  // Sequentially consistent, so that no delivery is missed as the heap goes idle (see
  // Inbox::Deliver), and the next thread to use the heap sees the last one's writes. kBorrowed:
  // another thread is draining the idle heap's inbox.
  std::atomic<Use> use_ = Use::kOwned;
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_THREAD_HEAP_H_
