#ifndef TIDEMARK_GC_MARKING_MARKER_INLINE_H_
#define TIDEMARK_GC_MARKING_MARKER_INLINE_H_

// The steps that a marker takes for each pointer, inlined into all of its scanning loops.

#include "gc/marking/marker.h"

namespace tidemark {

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
  } else if (span.is_traced_by_client) {
    LeaveForClient(found);
  }
}

[[gnu::always_inline]] inline void Marker::FocusOn(const ManagedSpan* span) {
  if (focus_.marked != 0) {
    const ManagedSpan& left = *focus_.span;
    cache_.Add(focus_.start, *left.live_map, focus_.marked, focus_.marked * left.grid.block_bytes);
  }
  focus_ = span == nullptr ? Focus{} : Focus{span->grid.start, span->blocks_bytes, span};
}

[[gnu::always_inline]] inline LiveMap::Word* Marker::FocusMarks() {
  if (focus_.marks == nullptr) [[unlikely]] {
    focus_.marks =
        focus_.span->live_map->MarksForWriting(context_.cycle, focus_.span->first_segment);
  }
  return focus_.marks;
}

[[gnu::always_inline]] inline Marker::Found Marker::Mark(uintptr_t address, uintptr_t slot,
                                                         Source source) {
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
  if (source == Source::kUnmanaged || (source == Source::kAged && !survived)) {
    Remember(slot, source, survived);
  }
  if (context_.cycle.young && (bits.old.get() & bit) != 0) return {};
  if (!FocusMarks()[index / kWordBits].TrySetBit(index % kWordBits)) return {};
  ++focus_.marked;
  return {&span, index, survived};
}

[[gnu::always_inline]] inline void Marker::Follow(uintptr_t address, uintptr_t slot,
                                                  Source source) {
  if (const Found found = Mark(address, slot, source); found.span != nullptr) PushBlock(found);
}

[[gnu::always_inline]] inline void Marker::FollowSoon(uintptr_t address, uintptr_t slot,
                                                      Source source) {
  if (address - focus_.start < focus_.bytes) return Follow(address, slot, source);
  far_[far_count_++] = {address, slot, source};
  if (far_count_ == far_.size()) FollowFarPointers();
}

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_MARKER_INLINE_H_
