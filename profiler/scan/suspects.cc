#include "profiler/scan/suspects.h"

#include <span>

#include "host/memory/word_filter.h"

namespace tidemark {

using Change = ScanResult::Change;

// Calls visit(span, changes) with the arena locked. The span is null if it has gone.
template <typename Visit>
void Suspects::ForEachSpan(const ScanResult& result, Visit visit) {
  const Change* next = result.changes.data();
  for (const ScanResult::OfSpan& each : result.spans) {
    Locked locked(each.arena->lock());
    const bool same = heap_.SpanOf(At(each.start)) == each.span && each.span->serial == each.serial;
    visit(same ? each.span : nullptr,
          std::span(std::exchange(next, next + each.count), each.count));
  }
}

void Suspects::Apply(const ScanResult& result, size_t hiding_sites, const MemoryReader& reader,
                     ReclaimVisitor before_reclaim) {
  ForEachSpan(result, [&](Span* span, std::span<const Change> changes) {
    for (const Change change : changes) {
      if (change.kind == Change::kClear && span != nullptr) Remove(*span, change.index);
      if (change.kind != Change::kSuspect) continue;
      if (span != nullptr && IsStillFrom(*span, change, reader)) {
        Add(*span, change.index);
      } else {
        sites_.NoteHiddenPointer(change.site);
      }
    }
  });

  ThreadHeap* thread = heap_.AcquireThreadHeap();
  const Change* next = result.changes.data();
  for (const ScanResult::OfSpan& each : result.spans) {
    for (const Change change : std::span(std::exchange(next, next + each.count), each.count)) {
      if (change.kind != Change::kReclaim || sites_.hiding_sites() != hiding_sites) continue;
      Span& span = *each.span;
      // A suspect keeps its span from being released, so the span is still valid after the lock is
      // dropped.
      if (Locked locked(each.arena->lock());
          span.serial != each.serial || !Remove(span, change.index))
        continue;
      const Range block = span.grid.Block(change.index);
      before_reclaim(*span.page, block, Trailer::Read(block, sites_));
      heap_.Free(thread, span, At(block.start));
    }
  }
  if (thread != nullptr) heap_.ReleaseThreadHeap(*thread);
}

// Whether the block is still allocated, and from the same site. The host has run since the scan,
// and may have freed it.
bool Suspects::IsStillFrom(const Span& span, Change change, const MemoryReader& reader) const {
  const Range block = span.grid.Block(change.index);
  const auto word_at = [&](uintptr_t address) {
    if (block.size() < os::PageBytes()) return LoadHostWord(At(address), 0);
    uintptr_t word = 0;
    reader.Copy(Range::Sized(address, kWordBytes), &word);
    return word;
  };
  // The tag is read first: a trim marks a block as dormant before it purges the tag.
  return (!span.has_class() ||
          (word_at(block.start + offsetof(FreeBlock, tag)) != heap_.FreeTagFor(block.start) &&
           !span.DormantAsSeenFromAfar().Has(block.start - span.grid.start))) &&
         Trailer::Decode(word_at(block.end - kWordBytes), block.size(), sites_).site == change.site;
}

void Suspects::Withdraw(Span& span, size_t index) {
  Locked locked(span.page->arena->lock());
  if (index < span.grid.capacity && Remove(span, index)) {
    sites_.NoteHiddenPointer(Trailer::Read(span.grid.Block(index), sites_).site);
  }
}

// Without memory for the bitmap, the next scan suspects the block afresh.
void Suspects::Add(Span& span, size_t index) {
  span.page->arena->lock().AssertHeld();
  if (span.extension == nullptr) span.extension = heap_.pages().metadata.NewArray<Record>(1);
  if (span.extension == nullptr) return;
  span.fast_owner.set(nullptr);
  static_cast<Record*>(span.extension.load())->bits[index / kWordBits] |= BitAt(index);
}

bool Suspects::Remove(Span& span, size_t index) {
  span.page->arena->lock().AssertHeld();
  if (!Contains(span, index)) return false;
  auto* record = static_cast<Record*>(span.extension.load());
  if ((record->bits[index / kWordBits] &= ~BitAt(index)) == 0 && record->bits == Record{}.bits) {
    span.extension = nullptr;
    heap_.pages().metadata.DeleteArray(record, 1);
  }
  return true;
}

}  // namespace tidemark
