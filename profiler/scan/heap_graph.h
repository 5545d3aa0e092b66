#ifndef TIDEMARK_PROFILER_SCAN_HEAP_GRAPH_H_
#define TIDEMARK_PROFILER_SCAN_HEAP_GRAPH_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/doubt.h"
#include "base/vector.h"
#include "gc/heap/managed_heap.h"
#include "host/memory/memory_reader.h"
#include "host/memory/word_filter.h"
#include "host/process.h"
#include "profiler/stacks/trailer.h"

namespace tidemark {

// The heaps that the profiler looks at.
struct Heaps {
  Process& process;
  ManagedHeap* managed;  // Null in a process without regions.
  Sites& sites;
  bool has_trailers;  // In the malloc heap.
};

// Presents both heaps as a graph: blocks, and the pointers in each. Call Index first. Several
// threads may read it at once.
//
// A *frozen* graph, in a snapshot or during a stop, is exact. Otherwise the host runs on, and the
// graph is a blur of the time that it takes to read. That is safe, because small blocks' spans are
// held (see PageHeap::holds_spans) and all else is read through the kernel. The hold is lifted
// every few milliseconds, in Breathe.
class HeapGraph {
 public:
  struct Block {
    uint32_t span;
    uint32_t index;
    bool operator==(const Block&) const = default;
  };
  struct IndexedSpan {
    enum Access : uint8_t { kInPlace, kThroughKernel, kGone };

    BlockGrid grid;  // Covers only the blocks that the span had carved when it was indexed.
    Span* span;      // Unless the graph is frozen, do not follow it.
    const ManagedSpan* managed;
    size_t first_block;  // Blocks are numbered through all spans.
    size_t memory_bytes;
    DormantUnits dormant;
    // Of a big block, unless the graph is frozen. realloc may move its trailer at any time.
    uint64_t last_word;
    uint32_t serial;
    Access access;
    bool is_leaf;  // Its blocks are declared to hold no pointers to managed blocks.
    bool has_trailers;
    bool was_full;
  };
  // Receives the block pointed to, which may be free by now, and the address of the pointer.
  using PointerVisitor = absl::FunctionRef<void(Block, uintptr_t slot)>;
  // Does other work. Returns false to have the reading abandoned.
  using Interlude = absl::FunctionRef<bool()>;
  // Large blocks and roots are read in slices of this size.
  static constexpr size_t kSliceBytes = 256 * kKiB;

  // It is frozen if `interlude` is null.
  HeapGraph(const Heaps& heaps, const Interlude* interlude);
  ~HeapGraph() { StopReading(); }
  Doubt Index();
  // Call often, while no other thread reads the graph. False once the reading is abandoned.
  bool Breathe();
  // Lifts the hold for good. Only the index may be used afterwards.
  void StopReading() { HoldSpans(false); }
  Doubt doubt() const { return doubt_.get(); }

  const Heaps& heaps() const { return heaps_; }
  bool is_frozen() const { return interlude_ == nullptr; }
  // In order of address.
  const Vector<IndexedSpan>& spans() const { return spans_; }
  // That of another graph's span here, or null.
  const IndexedSpan* Find(const IndexedSpan& other) const;
  size_t block_count() const { return block_count_; }
  size_t NumberOf(Block block) const { return spans_[block.span].first_block + block.index; }
  Range RangeOf(Block block) const { return spans_[block.span].grid.Block(block.index); }

  bool IsAllocated(Block block) const {
    const IndexedSpan& span = spans_[block.span];
    if (span.access == IndexedSpan::kGone) return false;
    if (span.managed != nullptr) return span.managed->IsAllocated(block.index);
    const uintptr_t start = RangeOf(block).start;
    if (span.dormant.Has(start - span.grid.start)) return false;
    return span.grid.reciprocal == 0 || WordAt(span, start + offsetof(FreeBlock, tag)) !=
                                            heaps_.process.malloc_heap.FreeTagFor(start);
  }
  // A block without one is given its whole size, and no site.
  Trailer TrailerOf(Block block) const {
    const IndexedSpan& span = spans_[block.span];
    const Range range = RangeOf(block);
    if (!span.has_trailers) return {kUnknownSite, range.size(), true, false, false, 0};
    const bool is_noted = span.grid.reciprocal == 0 && !is_frozen();
    return Trailer::Decode(is_noted ? span.last_word : WordAt(span, range.end - kWordBytes),
                           range.size(), heaps_.sites);
  }
  // False if the host has protected any part of the block. Only for a frozen graph.
  bool IsWritable(Block block) const;

  // Of the first `bytes` of the block, reads all, or one slice.
  void ForEachPointerIn(Block block, size_t bytes, PointerVisitor visit) const {
    ScanBlock(block, Range::Sized(RangeOf(block).start, bytes), visit);
  }
  void ForEachPointerInSlice(Block block, size_t bytes, size_t slice, PointerVisitor visit) const;
  void ForEachPointerInMemory(Range range, PointerVisitor visit) const;
  // `copy` holds the bytes of `range`.
  void ForEachPointerInCopy(const void* copy, Range range, PointerVisitor visit) const;

  // From now on, pointers into other spans than those that `keep` accepts are passed over.
  void Narrow(absl::FunctionRef<bool(uint32_t span)> keep);

 private:
  struct Window {
    Range extent;
    Range targets;                     // The part that holds all the spans that are looked for.
    Vector<uint32_t> span_by_segment;  // Index into spans_ plus one, or zero for no span.
  };

  void Add(Span& span, const ManagedSpan* managed);
  IndexedSpan::Access ChooseAccess(const IndexedSpan& span) const;
  void MapSegments(absl::FunctionRef<bool(uint32_t span)> keep);
  void HoldSpans(bool hold);
  void DropReleasedSpans();

  uint64_t WordAt(const IndexedSpan& span, uintptr_t address) const {
    return span.access == IndexedSpan::kInPlace ? LoadHostWord(At(address), 0) : CopyWord(address);
  }
  uint64_t CopyWord(uintptr_t address) const;
  void Follow(const Window& window, uintptr_t address, uintptr_t slot, PointerVisitor visit) const;
  void ScanBlock(Block block, Range part, PointerVisitor visit) const;
  void ScanTinyBlock(Range block, PointerVisitor visit) const;
  void ScanUnaligned(const Window& window, const void* copy, Range range,
                     PointerVisitor visit) const;

  const Heaps heaps_;
  const Interlude* const interlude_;
  const MemoryReader reader_;
  const WordFilter filter_;
  std::array<Window, 2> windows_;  // Of the malloc heap and the managed heap.
  Vector<IndexedSpan> spans_;
  size_t block_count_ = 0;
  int64_t next_breath_at_ = 0;
  mutable Relaxed<Doubt::Reason> doubt_;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_SCAN_HEAP_GRAPH_H_
