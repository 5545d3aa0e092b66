// The part of ThreadHeap that lets other threads release and borrow its free memory.

#include <span>

#include "allocator/free_lists.h"
#include "allocator/heap.h"
#include "allocator/thread_heap.h"
#include "base/os.h"

namespace tidemark {

using Place = Span::Place;

namespace {

// A heap that has not been claimed for this long is asleep.
constexpr int64_t kSleep = 4 * kMillisecond;
// A borrower takes whole spans' free blocks until it has this much.
constexpr size_t kLoanBytes = 16 * kKiB;

}  // namespace

// Runs `work` unless the heap is in use. Only a thread that holds no lock may wait.
template <typename Work>
bool ThreadHeap::Visit(bool waits, Work work) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (waits) {
    visit_lock_->Acquire();
  } else if (!visit_lock_->TryAcquire()) {
    return false;
  }
  bool entered = false;
  for (int tries = waits ? 10'000 : 1; !entered && tries > 0; --tries, arch::Relax()) {
    User nobody = User::kNobody;
    // Acquire: sees what the last user wrote.
    entered = user_.compare_exchange_strong(nobody, User::kVisitor, std::memory_order_acquire);
  }
  if (entered) {
    was_visited_ = true;
    work();
    Unclaim();
  }
  visit_lock_->Release();
  return entered;
}

void ThreadHeap::TakeBackFromVisitors() {
  if (!std::exchange(was_visited_, false)) return;
  for (List<Span>& spans : offered_) {
    while (!spans.empty()) Settle(*spans.first());
  }
  while (!lent_.empty()) Settle(*lent_.first());
}

// Each time that a thread takes fresh memory it looks at one other heap, in turn.
void ThreadHeap::VisitNextIfAsleep() {
  ThreadHeap* other = last_visited_ != nullptr ? last_visited_->next_ : nullptr;
  last_visited_ = other = other != nullptr ? other : heap_->first_heap_.load();
  if (other == this) return;
  const int64_t now = os::CoarseNow();
  if (const uint32_t claims = other->claims_.get(); claims != other->claims_seen_.get()) {
    other->claims_seen_.set(claims);
    other->seen_at_.set(now);
  } else if (now - other->seen_at_.get() >= kSleep) {
    other->seen_at_.set(now);
    other->Visit(/*waits=*/false, [&] {
      other->SweepInbox();
      other->GiveUpHoard();
      for (size_t size_class = 0; size_class < kClassCount; ++size_class) {
        if (!other->partial_[size_class].empty() || !other->offered_[size_class].empty())
          heap_->NoteLender(size_class, other);
      }
    });
  }
}

void ThreadHeap::SweepAsVisitor() {
  Visit(/*waits=*/false, [&] { SweepInbox(); });
}

Chain ThreadHeap::LendAsVisitor(size_t size_class) {
  Chain loan;
  Visit(/*waits=*/false, [&] {
    SweepInbox();
    const bool is_asleep = claims_.get() == claims_seen_.get();
    while (loan.count * size_t{kSizeClasses[size_class].block_bytes} < kLoanBytes) {
      Span* span = offered_[size_class].first();
      if (span == nullptr && is_asleep) span = partial_[size_class].first();
      if (span == nullptr) return heap_->NoteLender(size_class, nullptr);
      if (!span->is_current) ParkFreeList(*span);
      if (!span->is_current && span->dormant.any()) {
        const Chain revived = Revive(*span, secret_);
        span->countdown_bias += revived.count;
        span->parked.Prepend(revived);
      }
      if (!Offer(*span)) continue;
      loan.Prepend(std::exchange(span->parked, {}));
      MoveTo(*span, Place::kLent);
    }
  });
  return loan;
}

// One visit for each class, so that the owner is never kept waiting for all.
size_t ThreadHeap::TrimAsVisitor() {
  Visit(/*waits=*/true, [&] {
    SweepInbox();
    GiveUpHoard();
  });
  size_t purged = 0;
  for (size_t size_class = 0; size_class < kClassCount; ++size_class) {
    const bool visited = Visit(/*waits=*/true, [&] {
      while (Span* span = partial_[size_class].first()) MoveTo(*span, Place::kOffered);
      Range last_page;
      offered_[size_class].ForEach([&](Span& span) {
        if (span.is_current) return;
        ParkFreeList(span);
        const size_t bytes = Offer(span) ? PurgeParked(span) : 0;
        purged += bytes;
        // The kernel would otherwise fill the holes again, to rebuild the huge page.
        if (bytes != 0 && span.page->pool->backing() == Backing::kDense &&
            span.page->memory != last_page)
          os::AdviseHugePages(last_page = span.page->memory, false);
      });
    });
    if (!visited) break;
  }
  return purged;
}

void ThreadHeap::SweepInbox() {
  inbox_.Drain([&](Span& span, Chain batch) {
    span.parked.Prepend(batch);
    Offer(span);
  });
}

void ThreadHeap::GiveUpHoard() {
  ReleaseSpares();
  for (size_t size_class = kTinyClassCount; size_class < kClassCount; ++size_class)
    RetireCurrent(size_class);
  // Only a claim carves, so the rest of a tiny class's current span is safe.
  for (Span* span : std::span(current_).first(kTinyClassCount)) {
    if (span != &no_span_ && span->page->pool->backing() == Backing::kSparse) PurgeUncarved(*span);
  }
}

// A free that is under way writes only its own block and the head, so the rest of the list is safe.
void ThreadHeap::ParkFreeList(Span& span) {
  // Acquire: pairs with Push.
  FreeBlock* head = std::atomic_ref(span.free_list).load(std::memory_order_acquire);
  if (head == nullptr) return;
  const Chain chain =
      Chain::From(std::exchange(IsTiny(span) ? head->next : span.free_list, nullptr));
  span.countdown_bias += chain.count;
  span.parked.Prepend(chain);
}

// Lists a span that has parked blocks. If it is empty, releases it instead, and returns false.
bool ThreadHeap::Offer(Span& span) {
  // Acquire: pairs with Push. At zero, the owner is on its way to settle the span.
  const int32_t countdown =
      span.is_current ? 0 : std::atomic_ref(span.countdown).load(std::memory_order_acquire);
  if (countdown != 0 && countdown + span.countdown_bias == span.parked.count) {
    MoveTo(span, Place::kNone);
    heap_->Release(span);
    return false;
  }
  MoveTo(span, Place::kOffered);
  heap_->NoteLender(span.size_class, this);
  return true;
}

}  // namespace tidemark
