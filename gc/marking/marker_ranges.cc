// How a marker scans ranges: slices of larger blocks, written cards, and unmanaged memory.

#include <algorithm>

#include "gc/marking/marker_inline.h"
#include "host/memory/free_block_filter.h"
#include "host/proc/os_pages.h"

namespace tidemark {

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
    return OsPages(context_.proc)
        .ForEachUsed(range.Outward(os::PageBytes()), false,
                     [&](Range used) { defer(used.Intersect(range)); });
  }
  while (range.size() > kSliceBytes) {
    const uintptr_t middle = range.start + AlignUp(range.size() / 2, kSliceBytes);
    defer({middle, std::exchange(range.end, middle)});
  }
  if (kind == MarkEntry::kRoots) return ScanRoots(range);
  if (kind == MarkEntry::kCards) return ScanCards(range);
  ScanSlice(*span, range, entry.flag());
}

void Marker::NoteStraddledCards(Range range, const void* copy) {
  for (uintptr_t card = AlignUp(range.start, kSmallestCard); card < range.end;
       card += kSmallestCard) {
    if (WordFilter::MayEndPointer(LoadHostWord(copy, (card - range.start) / kWordBytes), extent()))
      context_.cards->straddled.Add(card);
  }
}

// Calls visit(address, slot). `copy` holds what `range` does, or is the range itself.
template <typename Visit>
void Marker::ScanConservatively(Range range, const void* copy, bool has_word_before, Visit visit) {
  filter_.ForEachCandidate(
      copy, range.size() / kWordBytes, window_,
      [&](uintptr_t address, size_t word) { visit(address, range.start + word * kWordBytes); });
  filter_.ForEachUnaligned(copy, range.size(), extent(), [&](uintptr_t address, size_t offset) {
    visit(address, range.start + offset);
  });

  if (context_.cards != nullptr) NoteStraddledCards(range, copy);
  std::array<uintptr_t, 2> edge{0, LoadHostWord(copy, 0)};
  if (!has_word_before || !WordFilter::MayEndPointer(edge[1], extent())) return;
  const Range before{range.start - kWordBytes, range.start};
  if (copy == At(range.start)) {
    edge[0] = LoadHostWord(At(before.start), 0);
  } else if (!Copy(before, edge.data())) {
    return;
  }
  filter_.ForEachUnaligned(edge.data(), sizeof(edge), extent(),
                           [&](uintptr_t address, size_t offset) {
                             if (offset >= kWordBytes) visit(address, before.start + offset);
                           });
}

void Marker::ScanSlice(const ManagedSpan& span, Range slice, bool aged) {
  const void* words = At(slice.start);
  if (span.scan == ManagedSpan::Scan::kThroughKernel) {
    if (!Copy(slice, buffer_.data())) return;
    words = buffer_.data();
  }
  const auto follow = [&](uintptr_t address, uintptr_t slot) {
    FollowSoon(address, slot, aged ? Source::kAged : Source::kYoung);
  };
  const uintptr_t block = span.grid.Block(span.grid.IndexOf(slice.start)).start;
  if (span.conservative) return ScanConservatively(slice, words, slice.start != block, follow);
  const size_t count = slice.size() / kWordBytes;
  if (span.shape->HasOnlyPointers()) {
    return filter_.ForEachCandidate(words, count, window_, [&](uintptr_t address, size_t word) {
      follow(address, slice.start + word * kWordBytes);
    });
  }
  const size_t skipped = (slice.start - block) / kWordBytes;
  for (size_t first = 0; first < count; first += kWordBits) {
    const uint64_t mask =
        span.shape->PointerMask(skipped + first, std::min(kWordBits, count - first));
    ForEachBit(mask, [&](size_t i) {
      const uintptr_t address = LoadHostWord(words, first + i) & kAddressMask;
      if (window_.Contains(address)) follow(address, slice.start + (first + i) * kWordBytes);
    });
  }
}

// Rescans the live blocks on these cards. Any other block is scanned whole if it is marked later.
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
  if (!Copy(roots, buffer_.data())) return;
  context_.root_bytes.add(roots.size());
  FreeBlockFilter free_blocks(context_.malloc_heap, reader_, roots, buffer_.data());
  ScanConservatively(roots, buffer_.data(), /*has_word_before=*/true,
                     [&](uintptr_t address, uintptr_t slot) {
                       if (free_blocks.IsFree(slot)) return NoteStale(slot, address);
                       FollowSoon(address, slot, Source::kUnmanaged);
                     });
}

bool Marker::Copy(Range range, void* copy) {
  const bool copied = reader_.Copy(range, copy, [&](uintptr_t skipped) {
    // The card may be PROT_NONE only for now. Keep it pending, since becoming readable is no write.
    if (context_.cards == nullptr || context_.proc.reads_protected) return;
    context_.cards->pending.Add(skipped);
    context_.has_skipped_cards.set(true);
  });
  if (!copied) context_.doubt.set(Doubt::kUnreadableMemory);
  return copied;
}

}  // namespace tidemark
