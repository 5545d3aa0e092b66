#include "profiler/accusations.h"

#include <span>

#include "gc/word_filter.h"

namespace tidemark {

using Verdict = ScanResult::Verdict;

// Calls visit(span, verdicts) with the arena locked. The span is null if it has gone.
template <typename Visit>
void Accusations::ForEachSpan(const ScanResult& result, Visit visit) {
  const Verdict* next = result.verdicts.data();
  for (const ScanResult::OfSpan& each : result.spans) {
    Locked locked(each.arena->lock());
    const bool same = heap_.SpanOf(At(each.start)) == each.span && each.span->serial == each.serial;
    visit(same ? each.span : nullptr,
          std::span(std::exchange(next, next + each.count), each.count));
  }
}

void Accusations::Apply(const ScanResult& result, size_t hiding_sites, const MemoryReader& reader,
                        ReclaimVisitor before_reclaim) {
  ForEachSpan(result, [&](Span* span, std::span<const Verdict> verdicts) {
    for (const Verdict verdict : verdicts) {
      if (verdict.kind == Verdict::kAcquit && span != nullptr) Remove(*span, verdict.index);
      if (verdict.kind != Verdict::kAccuse) continue;
      if (span != nullptr && IsStillFrom(*span, verdict, reader)) {
        Add(*span, verdict.index);
      } else {
        sites_.NoteHiddenPointer(verdict.site);
      }
    }
  });

  ThreadHeap* thread = heap_.AcquireThreadHeap();
  const Verdict* next = result.verdicts.data();
  for (const ScanResult::OfSpan& each : result.spans) {
    for (const Verdict verdict : std::span(std::exchange(next, next + each.count), each.count)) {
      if (verdict.kind != Verdict::kReclaim || sites_.hiding_sites() != hiding_sites) continue;
      Span& span = *each.span;
      // An accused block keeps its span alive, so the span is the same if the accusation stands.
      if (Locked locked(each.arena->lock());
          span.serial != each.serial || !Remove(span, verdict.index))
        continue;
      const Range block = span.grid.Block(verdict.index);
      before_reclaim(*span.page, block, Trailer::Read(block, sites_.size()));
      heap_.Free(thread, span, At(block.start));
    }
  }
  if (thread != nullptr) heap_.ReleaseThreadHeap(*thread);
}

// The program has run since the snapshot.
bool Accusations::IsStillFrom(const Span& span, Verdict verdict, const MemoryReader& reader) const {
  const Range block = span.grid.Block(verdict.index);
  const auto word_at = [&](uintptr_t address) {
    if (block.size() < os::PageBytes()) return LoadHostWord(At(address), 0);
    uintptr_t word = 0;
    reader.Copy(Range::Sized(address, kWordBytes), &word);
    return word;
  };
  return (!span.has_class() ||
          word_at(block.start + offsetof(FreeBlock, tag)) != heap_.FreeTagFor(block.start)) &&
         Trailer::Decode(word_at(block.end - kWordBytes), block.size(), sites_.size()).site ==
             verdict.site;
}

void Accusations::Withdraw(Span& span, size_t index) {
  Locked locked(span.page->arena->lock());
  if (index < span.grid.capacity && Remove(span, index)) {
    sites_.NoteHiddenPointer(Trailer::Read(span.grid.Block(index), sites_.size()).site);
  }
}

// Without memory for the bitmap, the next scan accuses the block afresh.
void Accusations::Add(Span& span, size_t index) {
  if (span.extension == nullptr) span.extension = heap_.pages().metadata.NewArray<Record>(1);
  if (span.extension == nullptr) return;
  span.fast_owner.set(nullptr);
  static_cast<Record*>(span.extension.load())->bits[index / kWordBits] |= BitAt(index);
}

bool Accusations::Remove(Span& span, size_t index) {
  if (!Holds(span, index)) return false;
  auto* record = static_cast<Record*>(span.extension.load());
  if ((record->bits[index / kWordBits] &= ~BitAt(index)) == 0 && record->bits == Record{}.bits) {
    span.extension = nullptr;
    heap_.pages().metadata.DeleteArray(record, 1);
  }
  return true;
}

}  // namespace tidemark
