#include "profiler/frozen_heap.h"

#include <algorithm>

#include "gc/page_map.h"

namespace tidemark {

FrozenHeap::FrozenHeap(Process& process, const Sites& sites)
    : process_(process),
      sites_(sites),
      reader_(process.proc.memory),
      extent_(process.malloc_heap.pages().space.extent()),
      spans_(process.heap.metadata()),
      span_by_segment_(process.heap.metadata()),
      states_(process.heap.metadata()) {}

Doubt FrozenHeap::Index() {
  if (Doubt doubt = process_.roots.ListRanges(Roots::MallocHeap::kIsTraced)) return doubt;
  if (!span_by_segment_.Resize(extent_.size() / kSegmentBytes)) return kOutOfMemory;
  size_t blocks = 0;
  process_.malloc_heap.ForEachSpan([&](Span& span) {
    BlockGrid grid = span.grid;
    grid.capacity = span.carved.get();
    if (!spans_.PushBack({grid, &span, std::exchange(blocks, blocks + grid.capacity)})) return;
    const Range segments = grid.blocks().Outward(kSegmentBytes);
    std::fill_n(&span_by_segment_[(segments.start - extent_.start) / kSegmentBytes],
                segments.size() / kSegmentBytes, spans_.size());
  });
  any_protected_ = process_.roots.map().ProtectsAnyOf(extent_);
  return !states_.Resize(blocks) || spans_.lost_elements() ? kOutOfMemory : Doubt();
}

bool FrozenHeap::IsAllocated(Block block) {
  const uintptr_t start = RangeOf(block).start;
  return spans_[block.span].grid.reciprocal == 0 ||
         WordAt(start + offsetof(FreeBlock, tag)) != process_.malloc_heap.FreeTagFor(start);
}

Trailer FrozenHeap::TrailerOf(Block block) {
  const Range range = RangeOf(block);
  return Trailer::Decode(WordAt(range.end - kWordBytes), range.size(), sites_.size());
}

uint64_t FrozenHeap::WordAt(uintptr_t address) {
  if (!IsProtected(Range::Sized(address, kWordBytes))) return *At<const uint64_t>(address);
  uint64_t word = 0;
  if (!reader_.Copy(Range::Sized(address, kWordBytes), &word)) doubt_ = kUnreadableMemory;
  return word;
}

void FrozenHeap::ForEachPointerIn(Block block, size_t bytes, Alignment alignment,
                                  PointerVisitor visit) {
  Range rest = Range::Sized(RangeOf(block).start, bytes);
  const bool in_place = bytes <= kMaxSmallBlock && IsWritable(block);
  const auto& registered = process_.roots.registered();
  // Too small for a jmp_buf, and for the filter to pay.
  if (in_place && bytes <= 128 && alignment == Alignment::kWords && registered.empty()) {
    for (uintptr_t slot = rest.start; slot + kWordBytes <= rest.end; slot += kWordBytes) {
      const uintptr_t address = *At<const uintptr_t>(slot) & kAddressMask;
      if (extent_.Contains(address)) Follow(address, slot, visit);
    }
    return;
  }
  const auto scan = [&](Range part) {
    if (part.empty()) return;
    in_place ? ScanInPlace(At(part.start), part, alignment, visit)
             : ScanUsedParts(part, alignment, visit);
  };
  const auto* entry =
      std::partition_point(registered.begin(), registered.end(),
                           [&](const auto& each) { return each.range.end <= rest.start; });
  for (; entry != registered.end() && entry->range.start < rest.end; ++entry) {
    const Range excluded = entry->range.Inward(kWordBytes);
    if (!entry->excluded || excluded.empty()) continue;
    scan(rest.Intersect({0, excluded.start}));
    rest.start = excluded.end;
  }
  scan(rest);
}

void FrozenHeap::ForEachRoot(Alignment alignment, absl::FunctionRef<void(int)> begin,
                             PointerVisitor visit) {
  enum Group { kGlobals, kOther, kThreads };
  const auto scan_group = [&](Group wanted) {
    for (const RootRange& root : process_.roots.ranges()) {
      const Mapping& mapping = *root.mapping;
      // Zeroed globals follow their file's mapping.
      const Mapping* before = process_.roots.map().Find(mapping.range.start - 1);
      const int thread = ThreadOf(mapping);
      const bool global =
          mapping.file_backed || (before != nullptr && before->file_backed && before->writable);
      if ((thread != 0 ? kThreads : global ? kGlobals : kOther) != wanted) continue;
      begin(thread);
      process_.roots.ForEachUsed(root, [&](Range used) {
        ScanThroughKernel(used, root.is_code() ? Alignment::kAnyByte : alignment, visit);
      });
    }
  };
  scan_group(kGlobals);
  scan_group(kOther);
  begin(0);
  ScanManagedBlocks(alignment, visit);
  scan_group(kThreads);
  const uintptr_t* registers = process_.world.registers().data();
  size_t first = 0;
  for (const StoppedThread& thread : process_.world.threads()) {
    begin(thread.id);
    ScanInPlace(registers + first, {0, (thread.registers_end - first) * kWordBytes}, alignment,
                visit);
    first = thread.registers_end;
  }
}

void FrozenHeap::Follow(uintptr_t address, uintptr_t slot, PointerVisitor visit) const {
  const uint32_t span = span_by_segment_[(address - extent_.start) / kSegmentBytes];
  if (span == 0 || !spans_[span - 1].grid.blocks().Contains(address)) return;
  visit({span - 1, static_cast<uint32_t>(spans_[span - 1].grid.IndexOf(address))}, slot);
}

void FrozenHeap::ScanInPlace(const void* copy, Range range, Alignment alignment,
                             PointerVisitor visit) const {
  const size_t shifts = alignment == Alignment::kWords ? 1 : kWordBytes;
  for (size_t shift = 0; shift < std::min(shifts, range.size()); ++shift) {
    const auto follow = [&](uintptr_t address, size_t word) {
      Follow(address, range.start + shift + word * kWordBytes, visit);
    };
    filter_.ForEachCandidate(static_cast<const char*>(copy) + shift,
                             (range.size() - shift) / kWordBytes, extent_, follow);
  }
}

void FrozenHeap::ScanThroughKernel(Range range, Alignment alignment, PointerVisitor visit) {
  // Pieces overlap by all but a byte of a word, for a pointer that straddles two.
  constexpr size_t kStep = sizeof(buffer_) - kWordBytes;
  for (uintptr_t start = range.start; start < range.end; start += kStep) {
    const Range piece = Range::Sized(start, kStep + kWordBytes - 1).Intersect(range);
    if (!reader_.Copy(piece, buffer_.data())) doubt_ = kUnreadableMemory;
    ScanInPlace(buffer_.data(), piece, alignment, visit);
  }
}

void FrozenHeap::ScanUsedParts(Range range, Alignment alignment, PointerVisitor visit) {
  PageMap(process_.proc.pagemap)
      .ForEachUsed(range.Outward(os::PageBytes()), false,
                   [&](Range used) { ScanThroughKernel(used.Intersect(range), alignment, visit); });
}

// All of them, and whatever their kind: garbage may yet be finalized, and a layout says nothing of
// malloc's pointers.
void FrozenHeap::ScanManagedBlocks(Alignment alignment, PointerVisitor visit) {
  process_.heap.ForEachShard([&](const Shard& shard) {
    shard.ForEachSpan([&](const ManagedSpan& span) {
      const size_t capacity = span.grid.capacity;
      const auto allocated = [&](size_t word) { return span.bits()[word].allocated.load(); };
      for (size_t first = 0; (first = FindBit(first, capacity, allocated)) < capacity;) {
        const size_t end = FindBit(first, capacity, [&](size_t word) { return ~allocated(word); });
        const Range run{span.grid.Block(first).start, span.grid.Block(end).start};
        span.grid.block_bytes < os::PageBytes() ? ScanInPlace(At(run.start), run, alignment, visit)
                                                : ScanUsedParts(run, alignment, visit);
        first = end;
      }
    });
  });
}

int FrozenHeap::ThreadOf(const Mapping& mapping) const {
  for (const StoppedThread& thread : process_.world.threads()) {
    if (mapping.range.Contains(thread.lowest_live)) return thread.id;
  }
  return 0;
}

}  // namespace tidemark
