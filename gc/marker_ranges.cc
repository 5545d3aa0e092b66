// How a marker scans ranges: slices of larger blocks, written cards, and unmanaged memory.

#include <algorithm>

#include "gc/free_block_filter.h"
#include "gc/marker_inline.h"
#include "gc/page_map.h"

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
