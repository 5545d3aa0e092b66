#include "gc/marker.h"

#include <algorithm>

#include "gc/free_block_filter.h"
#include "gc/page_map.h"
#include "gc/verifier.h"

namespace tidemark {

namespace {

// Between looks at the clock and at the other markers.
constexpr size_t kBatchEntries = 1024;
// A block waits this many turns between its prefetch and its scan.
constexpr size_t kPrefetchDepth = 8;
constexpr size_t kMaxPrefetchBytes = 4 * kKiB;
constexpr size_t kSmallestCard = 4 * kKiB;

// Inlined, or the compiler finds that a call has no effect and drops it.
[[gnu::always_inline]] inline void Prefetch(Range range) {
  range.end = std::min(range.end, range.start + kMaxPrefetchBytes);
  for (uintptr_t at = range.start; at < range.end; at += kCacheLineBytes)
    __builtin_prefetch(At(at));
}

}  // namespace

[[gnu::always_inline]] inline void Marker::Push(MarkEntry entry) {
  if (size_ == kStackEntries) [[unlikely]] {
    Share(kStackEntries / 2);
  }
  stack_[size_++] = entry;
}

[[gnu::always_inline]] inline void Marker::PushBlock(Found found) {
  const ManagedSpan& span = *found.span;
  if (span.scan == ManagedSpan::Scan::kByMask) [[likely]] {
    Push(MarkEntry::Group(span.grid.Block(found.index).start, BitAt(found.index)));
  } else if (span.scan != ManagedSpan::Scan::kNever) {
    const MarkEntry entry =
        MarkEntry::Of(MarkEntry::kSlice, span.PointerWords(found.index), found.aged);
    PushSlice(span, span.grid.block_bytes > kMaxSmallBlock ? entry.Sparse() : entry);
  }
}

[[gnu::always_inline]] inline LiveMap::Word* Marker::FocusMarks() {
  if (focus_.marks == nullptr) [[unlikely]] {
    focus_.marks =
        focus_.span->live_map->MarksForWriting(context_.cycle, focus_.span->first_segment);
  }
  return focus_.marks;
}

[[gnu::always_inline]] inline Marker::Found Marker::Mark(uintptr_t address, uintptr_t slot,
                                                         Holder holder) {
  if (address - focus_.start >= focus_.bytes && !Refocus(address)) {
    NoteStale(slot, address);
    return {};
  }
  const ManagedSpan& span = *focus_.span;
  const size_t index = span.grid.IndexOf(address);
  const BlockBits& bits = span.BitsOf(index);
  const uint64_t bit = BitAt(index);
  if ((bits.allocated & bit) == 0) [[unlikely]] {
    NoteStale(slot, address);
    return {};
  }
  const bool survived = (bits.survived.get() & bit) != 0;
  if (holder == Holder::kUnmanaged || (holder == Holder::kAged && !survived)) {
    Remember(slot, holder, survived);
  }
  if (context_.cycle.young && (bits.old.get() & bit) != 0) return {};
  if (!FocusMarks()[index / kWordBits].TrySetBit(index % kWordBits)) return {};
  ++focus_.marked;
  return {&span, index, survived};
}

[[gnu::always_inline]] inline void Marker::Follow(uintptr_t address, uintptr_t slot,
                                                  Holder holder) {
  if (const Found found = Mark(address, slot, holder); found.span != nullptr) PushBlock(found);
}

[[gnu::always_inline]] inline void Marker::FollowSoon(uintptr_t address, uintptr_t slot,
                                                      Holder holder) {
  if (address - focus_.start < focus_.bytes) return Follow(address, slot, holder);
  far_[far_count_++] = {address, slot, holder};
  if (far_count_ == far_.size()) FollowFarPointers();
}

// From an address to its bits is a chain of cache misses. Taking each step for a whole batch lets
// them overlap.
[[gnu::always_inline]] inline void Marker::PrefetchMetadata(
    std::span<const FarPointer> batch) const {
  const ManagedHeap& heap = context_.heap;
  const SpanTable& table = context_.heap.pages().table;
  for (const FarPointer& each : batch) {
    __builtin_prefetch(At(AddressOf(table.Find(each.address)) + offsetof(Span, extension)));
  }
  for (const FarPointer& each : batch) __builtin_prefetch(heap.SpanAt(each.address));
  for (const FarPointer& each : batch) {
    const ManagedSpan* span = heap.SpanAt(each.address);
    if (span == nullptr) continue;
    const size_t index = span->grid.IndexOf(each.address);
    __builtin_prefetch(&span->BitsOf(index));
    span->live_map->Prefetch(span->first_segment, index);
  }
}

// A small block that points to none of its neighbours gains nothing from the stack, where its
// metadata would grow cold. Its pointers join the next batch. They never fill it, which
// bounds the work that one slice can set off between two looks at the clock.
[[gnu::always_inline]] inline bool Marker::TryScanLoneBlock(Found found) {
  const ManagedSpan& span = *found.span;
  if (span.scan != ManagedSpan::Scan::kByMask) return false;
  const uintptr_t block = span.grid.Block(found.index).start;
  size_t count = far_count_;
  for (uint64_t words = span.pointer_mask; words != 0; words &= words - 1) {
    const uintptr_t slot = block + std::countr_zero(words) * kWordBytes;
    const uintptr_t address = LoadHostWord(At(slot), 0) & kAddressMask;
    if (!window_.Contains(address)) continue;
    if (address - span.grid.start < span.blocks_bytes || count == kFarPointers * 3 / 4)
      return false;
    far_[count++] = {address, slot, found.aged ? Holder::kAged : Holder::kYoung};
  }
  far_count_ = count;
  return true;
}

// Leaves the next batch in place of this one.
void Marker::FollowFarPointers() {
  const std::span batch(far_.data(), std::exchange(far_count_, 0));
  if (batch.size() > kPrefetchDepth) PrefetchMetadata(batch);
  size_t count = 0;
  for (const FarPointer& each : batch) {
    const Found& found = found_[count] = Mark(each.address, each.slot, each.holder);
    if (found.span == nullptr) continue;
    if (found.span->scan == ManagedSpan::Scan::kByMask) __builtin_prefetch(At(each.address));
    ++count;
  }
  for (const Found& found : std::span(found_.data(), count)) {
    if (!TryScanLoneBlock(found)) PushBlock(found);
  }
}

bool Marker::Refocus(uintptr_t address) {
  if (focus_.marked != 0) {
    const ManagedSpan& left = *focus_.span;
    cache_.Add(focus_.start, *left.live_map, focus_.marked, focus_.marked * left.grid.block_bytes);
  }
  const ManagedSpan* span = context_.heap.SpanAt(address);
  focus_ = span == nullptr ? Focus{} : Focus{span->grid.start, span->blocks_bytes, span};
  return address - focus_.start < focus_.bytes;
}

void Marker::Remember(uintptr_t slot, Holder holder, bool target_survived) {
  if (context_.cards == nullptr) return;
  const uintptr_t card = slot / kSmallestCard;
  if (holder == Holder::kUnmanaged && std::exchange(last_card_into_regions_, card) != card) {
    context_.cards->into_regions.Record(slot);
  }
  if (!target_survived && std::exchange(last_card_to_young_, card) != card) {
    context_.cards->old_to_young.Record(slot);
  }
}

void Marker::NoteStale(uintptr_t slot, uintptr_t address) {
  if (context_.verifier != nullptr && slot != 0) context_.verifier->ExcuseWord(slot, address);
}

void Marker::AddRegisters(std::span<const uintptr_t> words) {
  filter_.ForEachCandidate(words.data(), words.size(), window_,
                           [&](uintptr_t address, size_t) { Follow(address, 0, Holder::kYoung); });
}

void Marker::AddCards(Range cards) { Push(MarkEntry::Of(MarkEntry::kCards, cards)); }

void Marker::PushForKernel(MarkEntry entry) {
  if (kernel_size_ == kernel_stack_.size()) ShareKernelWork(kernel_size_ / 2);
  kernel_stack_[kernel_size_++] = entry;
}

void Marker::PushSlice(const ManagedSpan& span, MarkEntry entry) {
  span.scan == ManagedSpan::Scan::kThroughKernel ? PushForKernel(entry) : Push(entry);
}

void Marker::Share(size_t count) {
  for (size_t first = 0; first < count; first += MarkStacks::kChunkEntries) {
    const std::span chunk(&stack_[first], std::min(count - first, MarkStacks::kChunkEntries));
    if (!context_.stacks.Push(MarkStacks::StripeOf(chunk[0].start()), chunk)) {
      context_.doubt.set(kOutOfMemory);
    }
  }
  size_ =
      std::copy(stack_.begin() + count, stack_.begin() + size_, stack_.begin()) - stack_.begin();
}

void Marker::ShareKernelWork(size_t count) {
  if (count == 0) return;
  MarkEntry* entries = kernel_stack_.data();
  if (!context_.stacks.Push(MarkStacks::kKernelStripe, {entries, count})) {
    context_.doubt.set(kOutOfMemory);
  }
  kernel_size_ = std::copy(entries + count, entries + kernel_size_, entries) - entries;
}

void Marker::Publish() {
  // Spans may be released, and the remembered sets flipped, before this marker works again.
  for (const FarPointer& each : std::span(far_.data(), std::exchange(far_count_, 0))) {
    Follow(each.address, each.slot, each.holder);
  }
  Refocus(0);
  cache_.Flush();
  last_card_into_regions_ = last_card_to_young_ = 0;
  Share(size_);
  ShareKernelWork(kernel_size_);
}

bool Marker::Work(int64_t deadline) {
  MarkStacks& stacks = context_.stacks;
  size_ = stacks.PopOrSteal(home_stripe_, stack_.data());
  if (size_ == 0 && reads_through_kernel_) {
    kernel_size_ = stacks.Pop(MarkStacks::kKernelStripe, kernel_stack_.data());
  }
  if (size_ + kernel_size_ == 0) return false;
  do {
    if (context_.doubt.get()) size_ = kernel_size_ = far_count_ = 0;
    if (size_ + far_count_ != 0) {
      ScanBatch();
    } else if (kernel_size_ != 0 && reads_through_kernel_) {
      ScanRange(kernel_stack_[--kernel_size_]);
    } else {
      break;
    }
    if (stacks.empty()) {
      Share(size_ / 2);
      ShareKernelWork(kernel_size_ / 2);
    }
  } while (deadline == kNever || os::Now() < deadline);
  Publish();
  stacks.Finish();
  return true;
}

// Says how many blocks it scanned. Two markers may both find a block here and both scan it.
[[gnu::always_inline]] inline size_t Marker::ScanGroup(MarkEntry entry) {
  if (entry.start() - focus_.start >= focus_.bytes) Refocus(entry.start());
  const ManagedSpan& span = *focus_.span;
  const size_t group = span.grid.IndexOf(entry.start()) / kWordBits;
  const BlockBits& bits = span.bits()[group];
  const uint64_t allocated = bits.allocated, survived = bits.survived.get();
  LiveMap::Word& marks = FocusMarks()[group];

  const size_t block_bytes = span.grid.block_bytes;
  const uint64_t reciprocal = span.grid.reciprocal, pointer_mask = span.pointer_mask;
  const uintptr_t start = span.grid.Block(group * kWordBits).start;
  const size_t group_bytes = std::min(kWordBits * block_bytes, span.grid.blocks().end - start);
  const Range window = window_;

  uint64_t known = 0, seen = 0;
  size_t scanned = 0;
  uintptr_t* leaving = leaving_.data();
  bool prefetched = !std::has_single_bit(entry.blocks());
  if (prefetched) Prefetch({entry.start(), start + group_bytes});
  for (uint64_t round = entry.blocks(); round != 0;) {
    uint64_t reached = 0;
    for (; round != 0; round &= round - 1, ++scanned) {
      const size_t index = std::countr_zero(round);
      const uintptr_t block = start + index * block_bytes;
      const bool aged = (survived >> index & 1) != 0;
      const uint64_t ordinary = aged ? survived : allocated;  // Need no more than a mark.
      for (uint64_t words = pointer_mask; words != 0; words &= words - 1) {
        const uintptr_t slot = block + std::countr_zero(words) * kWordBytes;
        const uintptr_t address = LoadHostWord(At(slot), 0) & kAddressMask;
        if (address - window.start >= window.size()) continue;
        const uint64_t bit = BitAt((address - start) * reciprocal >> BlockGrid::kReciprocalShift);
        if (address - start < group_bytes && (ordinary & bit) != 0) {
          reached |= bit;
        } else {
          *leaving++ = slot | aged;
        }
      }
    }
    if (reached == 0) break;
    // Only now: other markers are writing to this line.
    if (seen == 0) seen = known = marks.get() | (context_.cycle.young ? bits.old.get() : 0);
    round = reached & ~seen & ~entry.blocks();
    seen |= reached;
    // A block that leads to its neighbours was probably made along with those that follow.
    if (round != 0 && !std::exchange(prefetched, true))
      Prefetch(Range::Sized(entry.start(), 2 * group_bytes));
  }
  if (seen != known) focus_.marked += std::popcount(seen & ~known & ~marks.SetBits(seen & ~known));

  // Last first, so that they are scanned in the order of the words, which is that of allocation.
  while (leaving != leaving_.data()) {
    const uintptr_t slot = *--leaving & ~uintptr_t{1};
    const uintptr_t address = LoadHostWord(At(slot), 0) & kAddressMask;
    if (window.Contains(address))
      FollowSoon(address, slot, *leaving != slot ? Holder::kAged : Holder::kYoung);
  }
  return scanned;
}

void Marker::ScanBatch() {
  std::array<MarkEntry, kPrefetchDepth> waiting;
  size_t oldest = 0, newest = 0;
  for (size_t budget = kBatchEntries;;) {
    while (newest - oldest < kPrefetchDepth && size_ != 0 && budget != 0) {
      const MarkEntry entry = stack_[--size_];
      __builtin_prefetch(At(entry.start()));
      waiting[newest++ % kPrefetchDepth] = entry;
      if (entry.kind() != MarkEntry::kGroup)
        budget -= std::min(budget, entry.range().size() / 64 + 1);
    }
    if (oldest == newest) {
      if (budget == 0 || far_count_ == 0) return;
      budget -= std::min(budget, far_count_);
      FollowFarPointers();
      continue;
    }
    const MarkEntry entry = waiting[oldest++ % kPrefetchDepth];
    if (entry.kind() == MarkEntry::kGroup) [[likely]] {
      budget -= std::min(budget, ScanGroup(entry));
    } else {
      ScanRange(entry);
    }
  }
}

// Halving keeps the stacks shallow for a block of any size, and leaves large pieces to be stolen.
void Marker::ScanRange(MarkEntry entry) {
  const MarkEntry::Kind kind = entry.kind();
  Range range = entry.range();
  const ManagedSpan* span = kind == MarkEntry::kSlice ? context_.heap.SpanAt(range.start) : nullptr;
  const auto defer = [&](Range part) {
    const MarkEntry later = MarkEntry::Of(kind, part, entry.flag());
    kind == MarkEntry::kCards ? Push(later) : PushForKernel(later);
  };
  if (entry.sparse()) {
    return PageMap(context_.proc.pagemap)
        .ForEachUsed(range.Outward(os::PageBytes()), false,
                     [&](Range used) { defer(used.Intersect(range)); });
  }
  while (range.size() > kSliceBytes) {
    const uintptr_t middle = range.start + AlignUp(range.size() / 2, kSliceBytes);
    defer({middle, std::exchange(range.end, middle)});
  }
  if (kind == MarkEntry::kRoots) return entry.flag() ? ScanCode(range) : ScanRoots(range);
  if (kind == MarkEntry::kCards) return ScanCards(range);
  ScanSlice(*span, range, entry.flag());
}

void Marker::ScanSlice(const ManagedSpan& span, Range slice, bool aged) {
  const void* words = At(slice.start);
  if (span.scan == ManagedSpan::Scan::kThroughKernel) {
    if (!CopyToBuffer(slice)) return;
    words = buffer_.data();
  }
  const size_t count = slice.size() / kWordBytes;
  const auto follow = [&](uintptr_t address, size_t word) {
    FollowSoon(address, slice.start + word * kWordBytes, aged ? Holder::kAged : Holder::kYoung);
  };
  if (span.shape->kind == Shape::Kind::kConservative) {
    return filter_.ForEachCandidate(words, count, window_, follow);
  }
  const uintptr_t block = span.grid.Block(span.grid.IndexOf(slice.start)).start;
  const size_t skipped = (slice.start - block) / kWordBytes;
  for (size_t first = 0; first < count; first += kWordBits) {
    const uint64_t mask =
        span.shape->PointerMask(skipped + first, std::min(kWordBits, count - first));
    ForEachBit(mask, [&](size_t i) {
      const uintptr_t address = LoadHostWord(words, first + i) & kAddressMask;
      if (window_.Contains(address)) follow(address, first + i);
    });
  }
}

// A block that is not yet live will be scanned whole if it is ever marked.
void Marker::ScanCards(Range cards) {
  for (uintptr_t at = cards.start; at < cards.end; at = AlignUp(at + 1, kSegmentBytes)) {
    const ManagedSpan* span = context_.heap.SpanAt(at);
    if (span == nullptr || span->scan == ManagedSpan::Scan::kNever) continue;
    const Range part =
        Range{at, AlignUp(at + 1, kSegmentBytes)}.Intersect(cards).Intersect(span->grid.blocks());
    if (part.empty()) continue;
    const size_t first = span->grid.IndexOf(part.start), last = span->grid.IndexOf(part.end - 1);
    ForEachMask(first, last + 1, [&](size_t word, uint64_t mask) {
      const uint64_t live = span->LiveBits(context_.cycle, word) & mask;
      if (live != 0 && span->scan == ManagedSpan::Scan::kByMask) {
        return Push(MarkEntry::Group(
            span->grid.Block(word * kWordBits + std::countr_zero(live)).start, live));
      }
      ForEachBit(live, [&](size_t bit) {
        const size_t index = word * kWordBits + bit;
        const bool aged = span->HasSurvived(index);
        const Range slice = span->PointerWords(index).Intersect(part);
        if (!slice.empty()) PushSlice(*span, MarkEntry::Of(MarkEntry::kSlice, slice, aged));
      });
    });
  }
}

void Marker::ScanRoots(Range roots) {
  if (!CopyToBuffer(roots)) return;
  context_.root_bytes.add(roots.size());
  FreeBlockFilter free_blocks(context_.malloc_heap, reader_, roots, buffer_.data());
  filter_.ForEachCandidate(buffer_.data(), roots.size() / kWordBytes, window_,
                           [&](uintptr_t address, size_t word) {
                             const uintptr_t slot = roots.start + word * kWordBytes;
                             if (free_blocks.IsFree(slot)) return NoteStale(slot, address);
                             FollowSoon(address, slot, Holder::kUnmanaged);
                           });
}

// A pointer may straddle either end, and is remembered with the card on this side.
void Marker::ScanCode(Range code) {
  const Range wider{code.start - kWordBytes, code.end + kWordBytes};
  if (!CopyToBuffer(wider)) return;
  for (size_t shift = 1; shift <= kWordBytes; ++shift) {
    filter_.ForEachCandidate(
        At(AddressOf(buffer_.data()) + shift), (wider.size() - shift) / kWordBytes, window_,
        [&](uintptr_t address, size_t word) {
          const uintptr_t slot = wider.start + shift + word * kWordBytes;
          FollowSoon(address, std::clamp(slot, code.start, code.end - 1), Holder::kUnmanaged);
        });
  }
}

bool Marker::CopyToBuffer(Range range) {
  if (reader_.Copy(range, buffer_.data())) return true;
  context_.doubt.set(kUnreadableMemory);
  return false;
}

}  // namespace tidemark
