#include "profiler/scan/frozen_heap.h"

#include <algorithm>

#include "host/memory/pair_search.h"
#include "host/proc/os_pages.h"

namespace tidemark {

FrozenHeap::FrozenHeap(Process& process, const ManagedHeap* managed, const Sites& sites)
    : process_(process),
      managed_(managed),
      sites_(sites),
      reader_(process.proc.memory),
      extent_(process.malloc_heap.pages().space.extent()),
      spans_(process.metadata),
      span_by_segment_(process.metadata),
      states_(process.metadata) {}

Doubt FrozenHeap::Index() {
  if (Doubt doubt = process_.roots.ListRanges(Roots::Purpose::kLeakScan)) return doubt;
  if (!span_by_segment_.Resize(extent_.size() / kSegmentBytes)) return Doubt::kOutOfMemory;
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
  return !states_.Resize(blocks) || spans_.lost_elements() ? Doubt::kOutOfMemory : Doubt();
}

bool FrozenHeap::IsAllocated(Block block) {
  const uintptr_t start = RangeOf(block).start;
  return spans_[block.span].grid.reciprocal == 0 ||
         WordAt(block, start + offsetof(FreeBlock, tag)) != process_.malloc_heap.FreeTagFor(start);
}

Trailer FrozenHeap::TrailerOf(Block block) {
  const Range range = RangeOf(block);
  return Trailer::Decode(WordAt(block, range.end - kWordBytes), range.size(), sites_);
}

// Guard regions (MADV_GUARD_INSTALL) do not show in the list of mappings, so a block that is large
// enough to hold one, an OS page or more, is also probed.
bool FrozenHeap::IsProtected(Block block, Range part) const {
  return (any_protected_ && process_.roots.map().ProtectsAnyOf(part)) ||
         (spans_[block.span].grid.block_bytes >= page_bytes_ && !os::IsReadable(part));
}

uint64_t FrozenHeap::WordAt(Block block, uintptr_t address) {
  if (!IsProtected(block, Range::Sized(address, kWordBytes))) return *At<const uint64_t>(address);
  uint64_t word = 0;
  if (!reader_.Copy(Range::Sized(address, kWordBytes), &word)) doubt_ = Doubt::kUnreadableMemory;
  return word;
}

void FrozenHeap::ForEachPointerIn(Block block, size_t bytes, PointerVisitor visit) {
  Range rest = Range::Sized(RangeOf(block).start, bytes);
  const bool in_place = bytes <= kMaxSmallBlock && IsWritable(block);
  const auto& registered = process_.roots.registered();
  // Fast path: the block is too small to hold a jmp_buf, or for WordFilter to be worth its set-up.
  if (in_place && bytes <= 128 && registered.empty()) {
    PairSearch<16> search(extent_);
    search.AddBlock(rest.Outward(kMinAlignment));
    const uintptr_t end = search.MayHoldAligned() ? rest.end : 0;
    for (uintptr_t slot = rest.start; slot + kWordBytes <= end; slot += kWordBytes) {
      const uintptr_t address = *At<const uintptr_t>(slot) & kAddressMask;
      if (extent_.Contains(address)) Follow(address, slot, visit);
    }
    if (search.MayHoldUnaligned()) ScanUnaligned(At(rest.start), rest, visit);
    return;
  }
  const auto scan = [&](Range part) {
    if (part.empty()) return;
    in_place ? ScanInPlace(At(part.start), part, visit) : ScanUsedParts(part, visit);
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

void FrozenHeap::ForEachRoot(absl::FunctionRef<void(int)> begin, PointerVisitor visit) {
  enum Group { kGlobals, kOther, kThreads };
  const auto scan_group = [&](Group wanted) {
    for (const RootRange& root : process_.roots.ranges()) {
      const Mapping& mapping = *root.mapping;
      // .bss is an anonymous mapping right after the file's writable one.
      const Mapping* before = process_.roots.map().Find(mapping.range.start - 1);
      const int thread = ThreadOf(mapping);
      const bool global =
          mapping.file_backed || (before != nullptr && before->file_backed && before->writable);
      if ((thread != 0 ? kThreads : global ? kGlobals : kOther) != wanted) continue;
      begin(thread);
      process_.roots.ForEachUsed(
          root, [&](Range used) { ScanThroughKernel(WithStraddlingWord(used), visit); });
    }
  };
  scan_group(kGlobals);
  scan_group(kOther);
  begin(0);
  if (managed_ != nullptr) ScanManagedBlocks(visit);
  scan_group(kThreads);
  const uintptr_t* registers = process_.world.registers().data();
  size_t first = 0;
  for (const StoppedThread& thread : process_.world.threads()) {
    begin(thread.id);
    ScanInPlace(registers + first, {0, (thread.registers_end - first) * kWordBytes}, visit);
    first = thread.registers_end;
  }
}

// An unaligned pointer may straddle two adjacent roots, so a root that starts where the last one
// ended is extended back by a word.
Range FrozenHeap::WithStraddlingWord(Range root) {
  if (root.start != std::exchange(last_root_end_, root.end)) return root;
  return {root.start - kWordBytes, root.end};
}

void FrozenHeap::ForEachPointerInDeadStacks(PointerVisitor visit) {
  for (const RootRange& dead : process_.roots.dead_stacks()) {
    process_.roots.ForEachUsed(dead, [&](Range used) { ScanThroughKernel(used, visit); });
  }
}

void FrozenHeap::Follow(uintptr_t address, uintptr_t slot, PointerVisitor visit) const {
  const uint32_t span = span_by_segment_[(address - extent_.start) / kSegmentBytes];
  if (span == 0 || !spans_[span - 1].grid.blocks().Contains(address)) return;
  visit({span - 1, static_cast<uint32_t>(spans_[span - 1].grid.IndexOf(address))}, slot);
}

void FrozenHeap::ScanInPlace(const void* copy, Range range, PointerVisitor visit) const {
  filter_.ForEachCandidate(copy, range.size() / kWordBytes, extent_,
                           [&](uintptr_t address, size_t word) {
                             Follow(address, range.start + word * kWordBytes, visit);
                           });
  ScanUnaligned(copy, range, visit);
}

// Rounding the size up is safe: a block's last word is readable even if the host asked for only
// part of it.
void FrozenHeap::ScanUnaligned(const void* copy, Range range, PointerVisitor visit) const {
  filter_.ForEachUnaligned(copy, AlignUp(range.size(), kWordBytes), extent_,
                           [&](uintptr_t address, size_t last) {
                             if (last < range.size())
                               Follow(address, range.start + last - kLastAddressByte, visit);
                           });
}

void FrozenHeap::ScanThroughKernel(Range range, PointerVisitor visit) {
  // Pieces overlap by a word, for a pointer that straddles two.
  for (uintptr_t start = range.start; start < range.end; start += sizeof(buffer_) - kWordBytes) {
    const Range piece = Range::Sized(start, sizeof(buffer_)).Intersect(range);
    if (!reader_.Copy(piece, buffer_.data())) doubt_ = Doubt::kUnreadableMemory;
    ScanInPlace(buffer_.data(), piece, visit);
  }
}

void FrozenHeap::ScanUsedParts(Range range, PointerVisitor visit) {
  OsPages(process_.proc).ForEachUsed(range.Outward(os::PageBytes()), false, [&](Range used) {
    ScanThroughKernel(used.Intersect(range), visit);
  });
}

// Every allocated managed block is a root, and is scanned conservatively: a finalizer may still use
// an unreachable one, and layouts do not describe pointers to malloc blocks.
void FrozenHeap::ScanManagedBlocks(PointerVisitor visit) {
  managed_->ForEachShard([&](const Shard& shard) {
    shard.ForEachSpan([&](const ManagedSpan& span) {
      const size_t capacity = span.grid.capacity;
      const auto allocated = [&](size_t word) { return span.bits()[word].allocated.load(); };
      for (size_t first = 0; (first = FindBit(first, capacity, allocated)) < capacity;) {
        const size_t end = FindBit(first, capacity, [&](size_t word) { return ~allocated(word); });
        const Range run{span.grid.Block(first).start, span.grid.Block(end).start};
        span.grid.block_bytes < os::PageBytes() ? ScanInPlace(At(run.start), run, visit)
                                                : ScanUsedParts(run, visit);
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
