#include "gc/roots.h"

#include <algorithm>
#include <array>

#include "gc/fiber.h"
#include "gc/own_thread.h"

namespace tidemark {
namespace {

[[gnu::no_sanitize_thread]] bool AnyWordIs(Range words, uintptr_t inverted) {
  for (uintptr_t at = words.start; at < words.end; at += kWordBytes) {
    if (~*At<const uintptr_t>(at) == inverted) return true;
  }
  return false;
}

}  // namespace

Roots::Roots(const ProcFiles& proc, const World& world, RootRegistry& registry,
             PageHeap& malloc_pages, PageHeap& managed_pages)
    : proc_(proc),
      world_(world),
      registry_(registry),
      malloc_pages_(malloc_pages),
      managed_pages_(managed_pages),
      fiber_return_address_(FindFiberReturnAddress()),
      map_(managed_pages.metadata),
      registered_(managed_pages.metadata),
      dead_stacks_(managed_pages.metadata),
      own_stacks_(managed_pages.metadata),
      code_(managed_pages.metadata),
      holes_(managed_pages.metadata),
      ranges_(managed_pages.metadata) {}

Doubt Roots::Survey(const File& maps) { return Read(maps, /*stopped=*/true); }
Doubt Roots::Resurvey() { return Read(proc_.maps, /*stopped=*/false); }

Doubt Roots::Read(const File& maps, bool stopped) {
  if (Doubt doubt = map_.Read(maps)) return doubt;
  registry_.CopyEntries(stopped ? &map_ : nullptr, registered_);
  if (stopped) NoteCode();
  dead_stacks_.Clear();
  for (const StoppedThread& thread : world_.threads()) NoteDeadStack(thread, stopped);
  own_stacks_.Clear();
  OwnThread::ForEach([&](int, Range stack) { own_stacks_.PushBack(stack); });
  return registered_.lost_elements() ? kOutOfMemory : Doubt();
}

void Roots::NoteCode() {
  Vector<Range> code(managed_pages_.metadata);
  const Range* earlier = code_.begin();
  for (const Mapping& mapping : map_) {
    if (!mapping.may_hold_roots || mapping.file_backed) continue;
    if (mapping.generated_code) code.PushBack(mapping.range);
    while (earlier != code_.end() && earlier->end <= mapping.range.start) ++earlier;
    for (const Range* each = earlier;
         !mapping.generated_code && each != code_.end() && each->start < mapping.range.end;
         ++each) {
      code.PushBack(each->Intersect(mapping.range));
    }
  }
  code_.Swap(code);
}

// What lies below the stack pointer is dead only on a thread's own stack. A fiber's or a signal
// stack may have anything below it, also when it is an array in one of the thread's own frames.
void Roots::NoteDeadStack(const StoppedThread& thread, bool stopped) {
  const Mapping* mapping = map_.Find(thread.lowest_live);
  if (mapping == nullptr || thread.on_signal_stack) return;
  // This is how a program tells of a stack that it switches to by hand.
  for (const RootRegistry::Entry& entry : registered_) {
    if (!entry.excluded && entry.range.Contains(thread.lowest_live + arch::kRedZoneBytes)) return;
  }
  const Range stack =
      mapping->main_stack ? mapping->range : thread.own_stack.Intersect(mapping->range);
  if (!stack.Contains(thread.lowest_live)) return;
  const Range live = Range{thread.lowest_live, stack.end}.Inward(kWordBytes);
  if (!mapping->readable || (stopped && AnyWordIs(live, fiber_return_address_))) return;
  dead_stacks_.PushBack({stack.start, live.start});
}

Doubt Roots::ListRanges(MallocHeap malloc_heap) {
  holes_.Clear();
  holes_.Append(dead_stacks_.data(), dead_stacks_.size());
  holes_.Append(own_stacks_.data(), own_stacks_.size());
  for (const RootRegistry::Entry& entry : registered_) {
    if (entry.excluded) holes_.PushBack(entry.range.Inward(kWordBytes));
  }
  const auto add_hole = [&](Range hole) { holes_.PushBack(hole); };
  managed_pages_.space.ForEachMappedRange(add_hole);
  if (malloc_heap == MallocHeap::kIsTraced) malloc_pages_.space.ForEachMappedRange(add_hole);
  for (const PageHeap* pages : {&malloc_pages_, &managed_pages_}) {
    add_hole(Range::Sized(AddressOf(pages), sizeof(*pages)));
    add_hole(pages->table.mapped());
    add_hole(pages->metadata.mapped());
  }
  std::sort(holes_.begin(), holes_.end(), [](Range a, Range b) { return a.start < b.start; });
  // Makes the ends ascend too.
  for (size_t i = 1; i < holes_.size(); ++i) {
    holes_[i].end = std::max(holes_[i].end, holes_[i - 1].end);
  }

  ranges_.Clear();
  for (const Mapping& mapping : map_) {
    if (mapping.may_hold_roots) {
      AddWithoutHoles(mapping.range, mapping);
      continue;
    }
    for (const RootRegistry::Entry& entry : registered_) {
      const Range part = entry.range.Inward(kWordBytes).Intersect(mapping.range);
      if (!entry.excluded && !part.empty()) ranges_.PushBack({part, &mapping});
    }
  }
  for (const Range code : code_) {
    const Mapping* mapping = map_.Find(code.start);
    if (mapping == nullptr || mapping->generated_code || !mapping->may_hold_roots) continue;
    ranges_.PushBack({code.Intersect(mapping->range), mapping, /*former_code=*/true});
  }
  return code_.lost_elements() || ranges_.lost_elements() || holes_.lost_elements() ? kOutOfMemory
                                                                                    : Doubt();
}

void Roots::AddWithoutHoles(Range range, const Mapping& mapping) {
  const Range* hole = std::partition_point(holes_.begin(), holes_.end(),
                                           [&](Range each) { return each.end <= range.start; });
  for (; hole != holes_.end() && hole->start < range.end; ++hole) {
    if (hole->start > range.start) ranges_.PushBack({{range.start, hole->start}, &mapping});
    range.start = std::max({range.start, hole->start, hole->end});
  }
  if (!range.empty()) ranges_.PushBack({range, &mapping});
}

void Roots::ForEachUsed(const RootRange& root, RangeVisitor visit) const {
  // Another process may have written to what is shared.
  if (!root.mapping->may_hold_roots) return visit(root.range);
  PageMap(proc_.pagemap)
      .ForEachUsed(root.range.Outward(os::PageBytes()), root.mapping->file_backed,
                   [&](Range used) { visit(used.Intersect(root.range)); });
}

}  // namespace tidemark
