// The part of LeakScan that lists the candidates, and searches memory for pointers to them.

#include <sys/mman.h>

#include <algorithm>

#include "profiler/scan/leak_scan.h"
#include "profiler/scan/suspects.h"

namespace tidemark {

// Returns whether there are any.
bool LeakScan::ListCandidates() {
  bool any = false;
  for (uint32_t index = 0; index < heap_.spans().size(); ++index) {
    const HeapGraph::IndexedSpan& span = heap_.spans()[index];
    const HeapGraph::IndexedSpan* surveyed = survey_.graph().Find(span);
    const size_t first = states_.size();
    bool any_here = false;
    for (Block block{index, 0}; span.managed == nullptr && block.index < span.grid.capacity;
         ++block.index) {
      const bool reached = surveyed != nullptr && block.index < surveyed->grid.capacity &&
                           survey_.FirstLabel(surveyed->first_block + block.index) != 0;
      const bool candidate =
          !reached && heap_.IsAllocated(block) &&
          (!heap_.TrailerOf(block).is_new || Suspects::Contains(*span.span, block.index));
      states_.PushBack(candidate ? 0 : kKept);
      any_here |= candidate;
    }
    const bool has_states =
        any_here || (span.managed == nullptr && span.span->extension != nullptr);
    if (!has_states) states_.Resize(first);
    first_states_.PushBack(has_states ? first : kNoStates);
    any |= any_here;
  }
  return any;
}

void LeakScan::KeepWhatIsPointedTo() {
  // A block is kept only after the pass, which tells candidates from others by their state.
  Vector<Block> found(metadata_);
  const auto find = [&](Block block, uintptr_t) {
    if (StateOf(block) == 0 && found.PushBack(block)) StateOf(block) = kPointedTo;
  };
  SearchRoots(find);
  discard_from_ = process_.malloc_heap.pages().space.extent().start;
  for (uint32_t span = 0; span < heap_.spans().size(); ++span) SearchSpan(span, find);
  ForEachBlock([&](Block block) {
    if (StateOf(block) != 0) return;
    const SiteId site = heap_.TrailerOf(block).site;
    if (site == kIgnoredSite || sites_.HidesPointers(site)) find(block, 0);
  });

  out_of_memory_ |= found.lost_elements();
  const auto keep = [&](Block block) { return std::exchange(StateOf(block), kKept) != kKept; };
  for (const Block block : found) {
    if (keep(block)) Traverse(block, keep);
  }
}

void LeakScan::SearchRoots(HeapGraph::PointerVisitor visit) {
  uintptr_t last_end = 0;
  for (const RootRange& root : process_.roots.ranges()) {
    ForEachSliceOf(process_, root, root.range.start == std::exchange(last_end, root.range.end),
                   [&](Range slice) { heap_.ForEachPointerInMemory(slice, visit); });
  }
  const Vector<uintptr_t>& registers = process_.world.registers();
  heap_.ForEachPointerInCopy(registers.data(), {0, registers.size() * kWordBytes}, visit);
}

// Every managed block counts, whatever its shape: a finalizer may still use an unreachable one, and
// layouts do not describe pointers to malloc blocks.
void LeakScan::SearchSpan(uint32_t index, HeapGraph::PointerVisitor visit) {
  const HeapGraph::IndexedSpan& span = heap_.spans()[index];
  const auto is_candidate = [&](Block block) {
    return HasStates(index) && StateOf(block) != kKept;
  };
  const bool discards = settings_.discards && span.managed == nullptr;
  // Most spans have no pointer to a candidate at all, which is quicker to see than where their
  // blocks end.
  bool worth_a_look = span.access != HeapGraph::IndexedSpan::kInPlace;
  if (!worth_a_look) {
    heap_.ForEachPointerInCopy(
        At(span.grid.start), span.grid.blocks(),
        [&](Block target, uintptr_t) { worth_a_look |= StateOf(target) == 0; });
  }
  for (Block block{index, 0}; worth_a_look && block.index < span.grid.capacity; ++block.index) {
    if (is_candidate(block) || !heap_.IsAllocated(block)) continue;
    const size_t bytes = heap_.TrailerOf(block).bytes;
    for (size_t slice = 0; slice * HeapGraph::kSliceBytes < bytes; ++slice) {
      heap_.ForEachPointerInSlice(block, bytes, slice, visit);
      const uintptr_t done =
          AlignDown(span.grid.start + slice * HeapGraph::kSliceBytes, kGranuleBytes);
      if (discards && span.grid.reciprocal == 0) Discard(done, done);
    }
  }

  if (!discards) return;
  for (Block block{index, 0}; HasStates(index) && block.index < span.grid.capacity; ++block.index) {
    if (is_candidate(block)) Discard(heap_.RangeOf(block).start, heap_.RangeOf(block).end);
  }
  // Whole granules, so that no huge page has to be split.
  const uintptr_t done = AlignDown(span.grid.start + span.memory_bytes, kGranuleBytes);
  Discard(done, done);
}

// Discards the memory below `end`, and keeps that from there to `next_start`.
void LeakScan::Discard(uintptr_t end, uintptr_t next_start) {
  const Range pages = Range{discard_from_, end}.Inward(os::PageBytes());
  if (!pages.empty()) os::Call(SYS_madvise, pages.start, pages.size(), MADV_DONTNEED);
  discard_from_ = std::max(discard_from_, next_start);
}

}  // namespace tidemark
