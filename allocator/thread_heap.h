#ifndef TIDEMARK_ALLOCATOR_THREAD_HEAP_H_
#define TIDEMARK_ALLOCATOR_THREAD_HEAP_H_

#include <sys/single_threaded.h>

#include <array>
#include <atomic>
#include <bitset>
#include <cstddef>
#include <cstdint>

#include "allocator/arena.h"
#include "allocator/fill_evidence.h"
#include "allocator/remote_frees.h"
#include "allocator/size_classes.h"
#include "allocator/span.h"
#include "allocator/spare_spans.h"
#include "base/list.h"

namespace tidemark {

class Heap;

// The spans from which one thread allocates small blocks. A span keeps its owner for life: when a
// thread ends, its whole heap waits for the next thread.
//
// Each size class has one current span. A span that runs out becomes full and is on no list. Once
// an eighth of its blocks are free it becomes partial, and is queued for reuse. Once all are free
// it returns to its arena. A block of another heap that this thread frees goes back to its span, or
// stays as a *guest* in the current span's free list, to be allocated again here.
//
// The owner may sleep for ever, so other threads *visit* the heap to release and borrow its free
// memory. The owner keeps them out by a Claim, for all but the fast paths of tiny blocks (up to
// 1 KiB). Those use no atomic instruction and may be half done at any moment, so for tiny blocks a
// visitor keeps to three rules:
//
// - It never writes `free_list` or `countdown`. It gathers free blocks in `parked` instead.
// - It leaves a current span's free list alone, and takes only what follows the head of another's.
// - It releases a span only if every block is accounted for, so that no free can be under way.
class ThreadHeap {
 public:
  // An empty heap, on which TryAllocate always fails, so the fast paths need no test for "no heap".
  constexpr ThreadHeap() { current_.fill(&no_span_); }
  ThreadHeap(Heap& heap, uintptr_t secret, Lock& visit_lock);

  // A `fast_owner` that is no thread's heap.
  static ThreadHeap* NotFast() { return At<ThreadHeap>(1); }

  // These two return null if the current span has no free block.
  void* TryAllocateTiny(size_t size_class) { return Pop(*current_[size_class]); }
  void* TryAllocate(size_t size_class) {
    if (size_class < kTinyClassCount) return TryAllocateTiny(size_class);
    if (heap_ == nullptr || !TryClaim()) return nullptr;
    void* block = Pop(*current_[size_class]);
    Unclaim();
    return block;
  }

  // Null if memory is exhausted.
  void* Allocate(size_t size_class) {
    void* block = TryAllocate(size_class);
    return block != nullptr ? block : Refill(size_class);
  }

  // This heap must be the `fast_owner` of `span`.
  void FreeOwnTiny(Span& span, void* pointer) {
    if (Push(span, pointer)) [[unlikely]] {
      ClaimAndSettle(span);
    }
  }
  // For any block of a span with a size class.
  void Free(Span& span, void* pointer);
  // For a thread without a heap.
  static void FreeUnbatched(Span& span, void* pointer) {
    FreeBlock* block = TagAsFree(span, pointer, span.owner->secret_);
    Send(span, {block, block, 1});
  }

  // A hint that `block`, just allocated, has never been written. It is kept only for the last block
  // that was carved on its own, until this is called. It is certain if it was unset before the
  // allocation.
  bool TakeIfFresh(const void* block) { return std::exchange(fresh_block_, 0) == AddressOf(block); }

  // Counts `bytes` as used by this thread, and returns its arena: the shared one until the thread
  // has used 2 MiB.
  Arena& ArenaFor(size_t bytes);

  // Sends what waits in the outbox, and gives up its current and spare spans.
  void Flush();

 private:
  friend class Heap;
  enum class User : uint8_t { kNobody, kOwner, kVisitor };

  class Claim {
   public:
    explicit Claim(ThreadHeap& heap)
        : heap_(heap), is_outermost_(heap.TryClaim() || heap.AwaitClaim()) {}
    ~Claim() {
      if (is_outermost_) heap_.Unclaim();
    }

   private:
    ThreadHeap& heap_;
    const bool is_outermost_;
  };

  bool TryClaim() {
    claims_.set(claims_.get() + 1);
    User nobody = User::kNobody;
    // Acquire: sees what the last visitor wrote.
    if (__libc_single_threaded == 0)
      return user_.compare_exchange_strong(nobody, User::kOwner, std::memory_order_acquire);
    // Relaxed: only a signal handler could interfere, and the fence orders this for it.
    if (user_.load(std::memory_order_relaxed) != nobody) return false;
    user_.store(User::kOwner, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return true;
  }
  bool AwaitClaim();
  // Release: the next user must see this one's writes.
  void Unclaim() { user_.store(User::kNobody, std::memory_order_release); }

  [[gnu::always_inline]] void* Pop(Span& span) const {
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

  // True if the countdown has reached zero.
  [[gnu::always_inline]] bool Push(Span& span, void* pointer) const {
    FreeBlock* block = TagAsFree(span, pointer, secret_);
    TIDEMARK_ASSERT(span.owner == this && (!span.is_current || span.has_guests || span.used() > 0));
    block->next = span.free_list;
    // Release, twice: a visitor that sees the new head must see its link, and one that sees the new
    // countdown may release the span, so no write may come after.
    std::atomic_ref(span.free_list).store(block, std::memory_order_release);
    return span.CountDown();
  }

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
  static void Send(Span& span, Chain batch);
  static bool IsTiny(const Span& span) { return span.size_class < kTinyClassCount; }

  bool TakeAsGuest(const Span& span, void* pointer);
  void SendGuestsHome(size_t size_class);
  void FreeClaiming(Span& span, void* pointer);
  void* Refill(size_t size_class);
  void ClaimAndSettle(Span& span);
  bool KeepBig(Span& span);
  bool HasFilledMuch() const;

  // The rest needs a Claim or a visit.
  Span* NewSpan(size_t size_class, Fresh fresh);
  bool FindMoreBlocks(size_t size_class);
  void MakeCurrent(Span& span);
  void RetireCurrent(size_t size_class);
  void RetireHoardingCurrents();
  void ReleaseSpares();
  void Settle(Span& span);
  void MoveTo(Span& span, Span::Place place);
  void DrainInbox();

  // These are in thread_heap_visits.cc.
  template <typename Work>
  bool Visit(bool waits, Work work);
  void TakeBackFromVisitors();
  void VisitNextIfAsleep();
  void SweepAsVisitor();
  Chain LendAsVisitor(size_t size_class);
  size_t TrimAsVisitor();
  void SweepInbox();
  void GiveUpHoard();
  void ParkFreeList(Span& span);
  bool Offer(Span& span);

  static Span no_span_;

  uintptr_t secret_ = 0;
  Heap* heap_ = nullptr;
  std::array<Span*, kClassCount> current_{};

  alignas(kCacheLineBytes) std::atomic<User> user_ = User::kNobody;
  bool was_visited_ = false;
  Relaxed<uint32_t> claims_;
  // A heap is asleep if `claims_` still has the value that another thread saw a moment ago.
  Relaxed<uint32_t> claims_seen_;
  Relaxed<int64_t> seen_at_;
  // A visitor holds it, so that the owner has something to wait on, and a fork can wait too.
  Lock* visit_lock_ = nullptr;
  std::bitset<kClassCount> may_hoard_;  // The current span may be empty, or have guests.

  // Only the owner uses these.
  std::array<uint8_t, kClassCount> refusals_{};
  Outbox outbox_;
  Arena* own_arena_ = nullptr;
  size_t filled_bytes_ = 0;
  uintptr_t fresh_block_ = 0;
  std::bitset<kClassCount> filled_classes_;  // They have used up a span.
  std::bitset<kClassCount> dense_classes_;   // They get huge pages.
  FillEvidence evidence_;
  ThreadHeap* last_visited_ = nullptr;

  std::array<List<Span>, kClassCount> partial_;
  std::array<List<Span>, kClassCount> offered_;  // They have parked or dormant blocks.
  List<Span> lent_;                              // Their parked blocks have been borrowed.
  SpareSpans spares_;

  ThreadHeap* next_ = nullptr;  // Among all heaps.
  ThreadHeap* next_idle_ = nullptr;
  Inbox inbox_;
};

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_THREAD_HEAP_H_
