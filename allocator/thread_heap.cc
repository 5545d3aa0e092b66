#include "allocator/thread_heap.h"

#include <algorithm>

#include "allocator/free_lists.h"
#include "allocator/heap.h"
#include "base/os.h"

namespace tidemark {
namespace {

// A thread that has filled this much gets an arena that few others use.
constexpr size_t kBusyThreadBytes = 2 * kMiB;
// From this much on it gets huge pages, whose unused end is then a small part of its memory.
constexpr size_t kDenseThreadBytes = 4 * kMiB;
// Larger blocks are often stacks or buffers that stay mostly untouched, so they need evidence.
constexpr size_t kMaxDenseBlock = 8 * kKiB;
// A current span's countdown, which frees and guests together can never bring to zero.
constexpr int32_t kEndless = 1 << 30;
// How many guests in a row may be turned away before the others are sent home.
constexpr uint8_t kMaxRefusals = 32;

void SetCountdown(Span& span, int32_t countdown) {
  span.countdown_bias = span.used() - countdown;
  span.countdown = countdown;
}

void Splice(Span& span, Chain chain) {
  if (chain.count == 0) return;
  chain.last->next = span.free_list;
  span.free_list = chain.first;
  span.countdown -= chain.count;
}

}  // namespace

constinit Span ThreadHeap::no_span_;

ThreadHeap::ThreadHeap(Heap& heap, uintptr_t secret, Lock& visit_lock) : ThreadHeap() {
  heap_ = &heap;
  secret_ = secret;
  visit_lock_ = &visit_lock;
}

Arena& ThreadHeap::ArenaFor(size_t bytes) {
  filled_bytes_ += bytes;
  if (own_arena_ != nullptr) return *own_arena_;
  if (filled_bytes_ < kBusyThreadBytes) return heap_->shared_arena();
  return *(own_arena_ = &heap_->NextArena());
}

// Churn alone adds to `filled_bytes_` too, in a heap that stays small.
bool ThreadHeap::HasFilledMuch() const {
  return filled_bytes_ >= kDenseThreadBytes &&
         heap_->pages().space.used_bytes() >= 2 * kDenseThreadBytes;
}

// False if this thread has the claim already, because a signal handler has interrupted it.
bool ThreadHeap::AwaitClaim() {
  while (!TryClaim()) {
    if (user_ == User::kOwner || visit_lock_->IsMine()) return false;
    const Locked after_the_visit(*visit_lock_);
  }
  return true;
}

void ThreadHeap::Flush() {
  outbox_.FlushAll(Send);
  const Claim claim(*this);
  TakeBackFromVisitors();
  DrainInbox();
  for (size_t size_class = 0; size_class < kClassCount; ++size_class) RetireCurrent(size_class);
  ReleaseSpares();
}

void ThreadHeap::ReportBadFree(const Span& span, void* pointer) {
  os::Fatal(
      span.grid.IsOnGrid(AddressOf(pointer)) ? "double free" : "free of a pointer into a block",
      AddressOf(pointer));
}

// The thread only frees now, and each guest could keep a span from being released.
[[gnu::noinline]] void ThreadHeap::SendGuestsHome(size_t size_class) {
  const Claim claim(*this);
  RetireCurrent(size_class);
}

[[gnu::always_inline]] inline bool ThreadHeap::TakeAsGuest(const Span& span, void* pointer) {
  Span& host = *current_[span.size_class];
  if (&host == &no_span_) return false;
  if (static_cast<int32_t>(host.carved.get()) - host.used() >=
      kSizeClasses[span.size_class].guest_limit) {
    if (host.has_guests && ++refusals_[span.size_class] == kMaxRefusals) [[unlikely]] {
      SendGuestsHome(span.size_class);
    }
    return false;
  }
  refusals_[span.size_class] = 0;
  FreeBlock* block = TagAsFree(span, pointer, secret_);
  block->next = std::exchange(host.free_list, block);
  --host.countdown;
  host.has_guests = true;
  return true;
}

// A block that goes back to another span than the current one would be cold by its next use, and
// each use would take a refill, since such spans have few blocks. So it becomes a guest too.
[[gnu::noinline]] void ThreadHeap::FreeClaiming(Span& span, void* pointer) {
  const Claim claim(*this);
  may_hoard_[span.size_class] = true;
  fresh_block_ = 0;
  if (&span != current_[span.size_class] && TakeAsGuest(span, pointer)) return;
  if (span.owner != this) return outbox_.Add(span, TagAsFree(span, pointer, secret_), Send);
  if (Push(span, pointer)) Settle(span);
}

void ThreadHeap::Free(Span& span, void* pointer) {
  if (!IsTiny(span)) return FreeClaiming(span, pointer);
  if (span.owner == this) return FreeOwnTiny(span, pointer);
  if (!TakeAsGuest(span, pointer)) outbox_.Add(span, TagAsFree(span, pointer, secret_), Send);
}

void ThreadHeap::Send(Span& span, Chain batch) {
  ThreadHeap& owner = *span.owner;
  const size_t waiting = owner.inbox_.Deliver(span, batch);
  if (waiting != 0 && waiting >= owner.heap_->neglected_segments_.get()) owner.SweepAsVisitor();
}

void* ThreadHeap::Refill(size_t size_class) {
  const Claim claim(*this);
  TakeBackFromVisitors();
  DrainInbox();
  while (current_[size_class]->free_list == nullptr) {
    Span& span = *current_[size_class];
    const uint32_t carved = span.carved.get();
    if (&span != &no_span_ && Replenish(span, secret_)) {
      fresh_block_ = !IsTiny(span) && span.zeroed && span.carved.get() == carved + 1
                         ? AddressOf(span.free_list)
                         : 0;
    } else if (!FindMoreBlocks(size_class)) {
      return nullptr;
    }
  }
  return Pop(*current_[size_class]);
}

// The current span has run out. Memory that is resident anyway comes before fresh memory.
bool ThreadHeap::FindMoreBlocks(size_t size_class) {
  Span& exhausted = *current_[size_class];
  if (&exhausted != &no_span_) {
    exhausted.has_guests = false;
    filled_classes_[size_class] = true;
    if (std::exchange(exhausted.has_fresh_memory, false) && HasFilledMuch())
      dense_classes_[size_class] = exhausted.grid.block_bytes <= kMaxDenseBlock ||
                                   FillEvidence::IsFilled(exhausted.grid.blocks());
  }
  Span* span = partial_[size_class].first();
  if (span == nullptr && size_class >= kTinyClassCount) span = spares_.Take(size_class);
  ThreadHeap* lender =
      &exhausted != &no_span_ && span == nullptr ? heap_->lenders_[size_class].load() : nullptr;
  if (span == nullptr && ((lender != nullptr && lender != this) || may_hoard_.any()))
    span = NewSpan(size_class, Fresh::kRefuse);
  if (span == nullptr && lender != nullptr && lender != this) {
    const Chain borrowed = lender->LendAsVisitor(size_class);
    Splice(exhausted, borrowed);
    if (borrowed.count != 0) return exhausted.has_guests = true;
  }
  if (span == nullptr) {
    RetireHoardingCurrents();
    span = NewSpan(size_class, Fresh::kAccept);
  }
  if (span == nullptr) return false;
  RetireCurrent(size_class);
  MakeCurrent(*span);
  return true;
}

Span* ThreadHeap::NewSpan(size_t size_class, Fresh fresh) {
  const bool dense = dense_classes_[size_class];
  // In a small heap, most classes have only a block or two.
  const size_t segments =
      !HasFilledMuch() ? DivideUp(kSizeClasses[size_class].block_bytes, kSegmentBytes) : 0;
  const auto create = [&](Arena& arena) {
    arena.lock().AssertHeld();
    Span* span =
        arena.NewSpan(size_class, dense ? Backing::kDense : Backing::kSparse, fresh, segments);
    if (span == nullptr) return span;
    span->owner = this;
    span->fast_owner.set(IsTiny(*span) ? this : NotFast());
    return span;
  };
  Span* span = nullptr;
  if (fresh == Fresh::kRefuse) {
    Arena& arena = ArenaFor(0);
    Locked locked(arena.lock());
    span = create(arena);
  } else {
    span = heap_->NewSpan(*this, ArenaFor(0), create);
  }
  if (span == nullptr) return nullptr;
  if (span->has_fresh_memory && filled_classes_[size_class]) ArenaFor(span->grid.blocks().size());
  spares_.NoteTrip(span->has_fresh_memory);
  if (span->has_fresh_memory) VisitNextIfAsleep();
  return span;
}

void ThreadHeap::MakeCurrent(Span& span) {
  MoveTo(span, Span::Place::kNone);
  SetCountdown(span, kEndless);
  span.is_current = true;
  current_[span.size_class] = &span;
}

void ThreadHeap::RetireCurrent(size_t size_class) {
  may_hoard_[size_class] = false;
  if (current_[size_class] == &no_span_) return;
  Span& span = *std::exchange(current_[size_class], &no_span_);
  for (FreeBlock** link = &span.free_list; span.has_guests && *link != nullptr;) {
    FreeBlock* block = *link;
    if (span.grid.blocks().Contains(AddressOf(block))) {
      link = &block->next;
      continue;
    }
    *link = block->next;
    ++span.countdown;
    Span& home = *heap_->SpanOf(block);
    if (home.owner != this) {
      Send(home, {block, block, 1});
      continue;
    }
    Splice(home, {block, block, 1});
    if (home.countdown == 0) Settle(home);
  }
  span.is_current = span.has_guests = false;
  Settle(span);
}

// Before the heap grows, so that a program that tries many sizes in turn needs room for one.
void ThreadHeap::RetireHoardingCurrents() {
  if (spares_.is_eager()) return;
  ReleaseSpares();
  for (size_t size_class = kTinyClassCount; may_hoard_.any(); ++size_class) {
    const Span& span = *current_[size_class];
    if (may_hoard_[size_class] && (span.has_guests || span.used() == 0)) RetireCurrent(size_class);
    may_hoard_[size_class] = false;
  }
}

void ThreadHeap::ReleaseSpares() {
  spares_.ReleaseAll([&](Span& span) { heap_->Release(span); });
}

void ThreadHeap::ClaimAndSettle(Span& span) {
  const Claim claim(*this);
  Settle(span);
}

// Puts a span where its number of free blocks says that it belongs.
void ThreadHeap::Settle(Span& span) {
  TIDEMARK_ASSERT(span.owner == this);
  if (span.place > Span::Place::kPartial) Splice(span, std::exchange(span.parked, {}));
  if (span.is_current) return MoveTo(span, Span::Place::kNone);
  TIDEMARK_ASSERT(span.dormant.any() || span.used() + Chain::From(span.free_list).count ==
                                            static_cast<int32_t>(span.carved.get()));
  const auto capacity = static_cast<int32_t>(span.grid.capacity);
  const int32_t too_few = (capacity + 7) / 8 - (capacity - span.used());
  MoveTo(span, span.used() == 0 || too_few > 0 ? Span::Place::kNone : Span::Place::kPartial);
  if (span.used() > 0) return SetCountdown(span, too_few > 0 ? too_few : span.used());
  if (spares_.Keep(span.size_class, span)) return;
  heap_->Release(span);
  if (!spares_.is_eager()) ReleaseSpares();
}

void ThreadHeap::MoveTo(Span& span, Span::Place place) {
  const auto list = [&](Span::Place which) -> List<Span>& {
    return which == Span::Place::kLent
               ? lent_
               : (which == Span::Place::kPartial ? partial_ : offered_)[span.size_class];
  };
  if (span.place == place) return;
  if (span.place != Span::Place::kNone) list(span.place).Remove(&span);
  if (place != Span::Place::kNone) list(place).PushBack(&span);
  span.place = place;
}

void ThreadHeap::DrainInbox() {
  inbox_.Drain([&](Span& span, Chain batch) {
    // Skip the write if possible: the link is null already, and the freeing thread probably still
    // has that cache line.
    if (span.free_list != nullptr) batch.last->next = span.free_list;
    span.free_list = batch.first;
    span.countdown -= batch.count;
    if (span.countdown <= 0) Settle(span);
  });
}

// The span stays in the span table, with no block carved, so that all who look find it free.
bool ThreadHeap::KeepBig(Span& span) {
  const size_t bytes = span.grid.block_bytes;
  const Claim claim(*this);
  if (bytes <= SpareSpans::kMaxBigBytes && bytes == SpareSpans::RoundUpBig(bytes) &&
      bytes == MemoryOf(span).size() && spares_.Keep(SpareSpans::KindOfBig(bytes), span)) {
    span.carved.set(0);
    span.zeroed = span.has_fresh_memory = false;
    return true;
  }
  if (!spares_.is_eager()) ReleaseSpares();
  return false;
}

}  // namespace tidemark
