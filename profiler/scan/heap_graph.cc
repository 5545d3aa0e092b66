#include "profiler/scan/heap_graph.h"

#include <algorithm>
#include <utility>

#include "host/memory/pair_search.h"
#include "host/proc/os_pages.h"

namespace tidemark {

namespace {

// How long the spans are held, and other work waits, between two breaths.
constexpr int64_t kBreath = 4 * kMillisecond;
constexpr size_t kCopiedBytes = 32 * kKiB;

// A deliberate race: a big block's record may be being reused. It then has another serial.
[[gnu::no_sanitize_thread]] bool IsStillThere(const PageHeap& pages,
                                              const HeapGraph::IndexedSpan& span) {
  return pages.table.Find(span.grid.start) == span.span && span.span->serial == span.serial &&
         (span.managed == nullptr || ManagedSpan::Of(span.span) == span.managed) &&
         span.span->grid.reciprocal == span.grid.reciprocal;
}

}  // namespace

HeapGraph::HeapGraph(const Heaps& heaps, const Interlude* interlude)
    : heaps_(heaps),
      interlude_(interlude),
      reader_(heaps.process.proc.memory),
      windows_{Window{{}, {}, Vector<uint32_t>(heaps.process.metadata)},
               Window{{}, {}, Vector<uint32_t>(heaps.process.metadata)}},
      spans_(heaps.process.metadata) {}

Doubt HeapGraph::Index() {
  HoldSpans(true);
  Heap& heap = heaps_.process.malloc_heap;
  heap.ForEachSpanByPage([&](Span& span) { Add(span, nullptr); });
  windows_[0].extent = heap.pages().space.extent();
  if (heaps_.managed != nullptr) {
    heaps_.managed->ForEachShard([&](Shard& shard) {
      shard.arena().ForEachSpanByPage([&](Span& span) { Add(span, ManagedSpan::Of(&span)); });
    });
    windows_[1].extent = heaps_.managed->pages().space.extent();
  }
  std::sort(spans_.begin(), spans_.end(),
            [](const IndexedSpan& a, const IndexedSpan& b) { return a.grid.start < b.grid.start; });
  for (IndexedSpan& span : spans_) {
    span.first_block = std::exchange(block_count_, block_count_ + span.grid.capacity);
    span.access = ChooseAccess(span);
  }
  for (Window& window : windows_) {
    if (!window.span_by_segment.Resize(window.extent.size() / kSegmentBytes))
      return Doubt::kOutOfMemory;
  }
  // A big block may have been freed during the walk, and its memory listed again.
  if (!is_frozen()) DropReleasedSpans();
  MapSegments([&](uint32_t span) { return spans_[span].access != IndexedSpan::kGone; });
  next_breath_at_ = os::Now() + kBreath;
  return spans_.lost_elements() ? Doubt::kOutOfMemory : Doubt();
}

void HeapGraph::Add(Span& span, const ManagedSpan* managed) {
  BlockGrid grid = span.grid;
  if (managed == nullptr) grid.capacity = span.carved.get();
  spans_.PushBack(
      {.grid = grid,
       .span = &span,
       .managed = managed,
       .first_block = 0,
       .memory_bytes = MemoryOf(span).size(),
       .dormant = span.DormantAsSeenFromAfar(),
       .last_word =
           grid.reciprocal == 0 && !is_frozen() ? CopyWord(grid.Block(0).end - kWordBytes) : 0,
       .serial = span.serial,
       .access = IndexedSpan::kGone,
       .is_leaf = managed != nullptr && managed->shape->kind == Shape::Kind::kLeaf,
       .has_trailers =
           managed != nullptr ? managed->shape->key == kTracedShape.key : heaps_.has_trailers,
       .was_full = managed == nullptr && std::cmp_equal(span.UsedAsSeenFromAfar(), grid.capacity)});
}

// The host can protect only a block that has an OS page to itself. Guard regions
// (MADV_GUARD_INSTALL) do not show in the list of mappings, so such blocks are also probed.
HeapGraph::IndexedSpan::Access HeapGraph::ChooseAccess(const IndexedSpan& span) const {
  const bool small = span.grid.block_bytes < os::PageBytes() && span.grid.reciprocal != 0;
  const bool in_place = !is_frozen()
                            ? small
                            : span.grid.reciprocal != 0 &&
                                  !heaps_.process.roots.map().ProtectsAnyOf(span.grid.blocks()) &&
                                  (small || os::IsReadable(span.grid.blocks()));
  return in_place ? IndexedSpan::kInPlace : IndexedSpan::kThroughKernel;
}

void HeapGraph::MapSegments(absl::FunctionRef<bool(uint32_t)> keep) {
  for (uint32_t span = 0; span < spans_.size(); ++span) {
    const Range segments = spans_[span].grid.blocks().Outward(kSegmentBytes);
    if (segments.empty() || !keep(span)) continue;
    Window& window = windows_[spans_[span].managed != nullptr ? 1 : 0];
    window.targets = {window.targets.empty() ? segments.start : window.targets.start,
                      std::max(window.targets.end, segments.end)};
    std::fill_n(&window.span_by_segment[(segments.start - window.extent.start) / kSegmentBytes],
                segments.size() / kSegmentBytes, span + 1);
  }
}

void HeapGraph::Narrow(absl::FunctionRef<bool(uint32_t)> keep) {
  for (Window& window : windows_) {
    window.targets = {};
    std::fill(window.span_by_segment.begin(), window.span_by_segment.end(), 0);
  }
  MapSegments(keep);
}

const HeapGraph::IndexedSpan* HeapGraph::Find(const IndexedSpan& other) const {
  const IndexedSpan* found = std::partition_point(
      spans_.begin(), spans_.end(),
      [&](const IndexedSpan& each) { return each.grid.start < other.grid.start; });
  return found != spans_.end() && found->span == other.span && found->serial == other.serial &&
                 found->grid.start == other.grid.start
             ? found
             : nullptr;
}

void HeapGraph::HoldSpans(bool hold) {
  if (is_frozen()) return;
  heaps_.process.malloc_heap.HoldSpans(hold);
  if (heaps_.managed != nullptr) heaps_.managed->HoldSpans(hold);
}

void HeapGraph::DropReleasedSpans() {
  for (IndexedSpan& span : spans_) {
    if (!IsStillThere(
            span.managed != nullptr ? heaps_.managed->pages() : heaps_.process.malloc_heap.pages(),
            span))
      span.access = IndexedSpan::kGone;
  }
}

bool HeapGraph::Breathe() {
  if (doubt() == Doubt::kAbandoned) return false;
  if (is_frozen() || os::Now() < next_breath_at_) return true;
  const int64_t paused_at = os::Now();
  HoldSpans(false);
  const bool goes_on = (*interlude_)();
  const int64_t start = os::Now();
  HoldSpans(true);
  DropReleasedSpans();
  // In a very large heap, or beside long cycles, breathing would otherwise take most of the time.
  const int64_t end = os::Now();
  next_breath_at_ = end + std::clamp(std::max(10 * (end - start), (start - paused_at) / 4), kBreath,
                                     25 * kBreath);
  if (!goes_on) doubt_.set(Doubt::kAbandoned);
  return goes_on;
}

bool HeapGraph::IsWritable(Block block) const {
  return spans_[block.span].access == IndexedSpan::kInPlace ||
         (!heaps_.process.roots.map().ProtectsAnyOf(RangeOf(block)) &&
          os::IsReadable(RangeOf(block)));
}

uint64_t HeapGraph::CopyWord(uintptr_t address) const {
  uint64_t word = 0;
  if (!reader_.Copy(Range::Sized(address, kWordBytes), &word)) doubt_.set(Doubt::kUnreadableMemory);
  return word;
}

// Slices overlap by a word, for a pointer that straddles two.
void HeapGraph::ForEachPointerInSlice(Block block, size_t bytes, size_t slice,
                                      PointerVisitor visit) const {
  const Range whole = Range::Sized(RangeOf(block).start, bytes);
  ScanBlock(
      block,
      Range::Sized(whole.start + slice * kSliceBytes, kSliceBytes + kWordBytes).Intersect(whole),
      visit);
}

void HeapGraph::ScanBlock(Block block, Range rest, PointerVisitor visit) const {
  const bool in_place = spans_[block.span].access == IndexedSpan::kInPlace;
  const auto& registered = heaps_.process.roots.registered();
  if (rest.empty()) return;
  if (in_place && rest.size() <= 128 && registered.empty()) return ScanTinyBlock(rest, visit);
  const auto scan = [&](Range part) {
    if (part.empty()) return;
    if (in_place) return ForEachPointerInCopy(At(part.start), part, visit);
    if (part.size() <= kCopiedBytes) return ForEachPointerInMemory(part, visit);
    OsPages(heaps_.process.proc).ForEachUsed(part.Outward(os::PageBytes()), false, [&](Range used) {
      ForEachPointerInMemory(used.Intersect(part), visit);
    });
  };
  const auto* entry =
      std::partition_point(registered.begin(), registered.end(),
                           [&](const auto& each) { return each.range.end <= rest.start; });
  for (; entry != registered.end() && entry->range.start < rest.end; ++entry) {
    const Range excluded = entry->range.Inward(kWordBytes);
    if (!entry->excluded || excluded.empty()) continue;
    scan(rest.Intersect({0, excluded.start}));
    if (entry->is_weak_slot) {
      ForEachPointerInMemory(excluded, [&](Block target, uintptr_t slot) {
        if (spans_[target.span].managed == nullptr) visit(target, slot);
      });
    }
    rest.start = excluded.end;
  }
  scan(rest);
}

// The block is too small to hold a jmp_buf, or for WordFilter to be worth its set-up.
void HeapGraph::ScanTinyBlock(Range block, PointerVisitor visit) const {
  for (const Window& window : windows_) {
    if (window.targets.empty()) continue;
    PairSearch<16> search(window.targets);
    search.AddBlock(block.Outward(kMinAlignment));
    const uintptr_t end = search.MayHoldAligned() ? block.end : 0;
    for (uintptr_t slot = block.start; slot + kWordBytes <= end; slot += kWordBytes) {
      const uintptr_t address = LoadHostWord(At(slot), 0) & kAddressMask;
      if (window.targets.Contains(address)) Follow(window, address, slot, visit);
    }
    if (search.MayHoldUnaligned()) ScanUnaligned(window, At(block.start), block, visit);
  }
}

// The filter reads a word twice, and the host may change it in between, so the range is checked
// again.
void HeapGraph::Follow(const Window& window, uintptr_t address, uintptr_t slot,
                       PointerVisitor visit) const {
  if (!window.targets.Contains(address)) return;
  const uint32_t span = window.span_by_segment[(address - window.extent.start) / kSegmentBytes];
  if (span == 0 || !spans_[span - 1].grid.blocks().Contains(address)) return;
  visit({span - 1, static_cast<uint32_t>(spans_[span - 1].grid.IndexOf(address))}, slot);
}

void HeapGraph::ForEachPointerInCopy(const void* copy, Range range, PointerVisitor visit) const {
  for (const Window& window : windows_) {
    if (window.targets.empty()) continue;
    filter_.ForEachCandidate(copy, range.size() / kWordBytes, window.targets,
                             [&](uintptr_t address, size_t word) {
                               Follow(window, address, range.start + word * kWordBytes, visit);
                             });
    ScanUnaligned(window, copy, range, visit);
  }
}

// Rounding the size up is safe: a block's last word is readable even if the host asked for only
// part of it.
void HeapGraph::ScanUnaligned(const Window& window, const void* copy, Range range,
                              PointerVisitor visit) const {
  filter_.ForEachUnaligned(
      copy, AlignUp(range.size(), kWordBytes), window.targets, [&](uintptr_t address, size_t last) {
        if (last < range.size())
          Follow(window, address, range.start + last - kLastAddressByte, visit);
      });
}

void HeapGraph::ForEachPointerInMemory(Range range, PointerVisitor visit) const {
  // The kernel would copy it twice.
  if (is_frozen() && range.size() > os::PageBytes() && os::FaultInForReading(range))
    return ForEachPointerInCopy(At(range.start), range, visit);
  std::array<uintptr_t, kCopiedBytes / kWordBytes + 1> buffer;
  // Pieces overlap by a word, for a pointer that straddles two.
  for (Range piece{0, range.start}; piece.end < range.end; range.start += kCopiedBytes) {
    piece = Range::Sized(range.start, sizeof(buffer)).Intersect(range);
    if (!reader_.Copy(piece, buffer.data())) doubt_.set(Doubt::kUnreadableMemory);
    ForEachPointerInCopy(buffer.data(), piece, visit);
  }
}

}  // namespace tidemark
