#include "host/memory/roots.h"

#include <algorithm>
#include <array>

#include "host/threads/fiber.h"
#include "host/threads/own_thread.h"
#include "host/threads/signal_stack.h"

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
             PageHeap& malloc_pages)
    : proc_(proc),
      world_(world),
      registry_(registry),
      malloc_pages_(malloc_pages),
      fiber_return_address_(FindFiberReturnAddress()),
      map_(malloc_pages.metadata),
      registered_(malloc_pages.metadata),
      dead_stacks_(malloc_pages.metadata),
      own_stacks_(malloc_pages.metadata),
      holes_(malloc_pages.metadata),
      ranges_(malloc_pages.metadata) {}

Doubt Roots::Survey(const File& maps) { return Read(maps, /*stopped=*/true); }
Doubt Roots::Resurvey() { return Read(proc_.maps, /*stopped=*/false); }

Doubt Roots::Read(const File& maps, bool stopped) {
  was_stopped_ = stopped;
  is_survey_stale_ = false;
  if (Doubt doubt = map_.Read(maps)) return doubt;
  registry_.CopyEntries(stopped ? &map_ : nullptr, registered_);
  ListOwnStacks();
  return registered_.lost_elements() ? Doubt::kOutOfMemory : Doubt();
}

// Asking about all addresses at once also walks the page tables of shared memory.
bool Roots::IsQuickerAtOnce() const {
  constexpr size_t kFreeBytes = 8 * kMiB, kBytesPerMapping = 64 * kKiB;
  size_t shared_bytes = 0;
  for (const Mapping& mapping : map_)
    shared_bytes += mapping.may_hold_roots ? 0 : mapping.range.size();
  return shared_bytes <= kFreeBytes + kBytesPerMapping * (map_.end() - map_.begin());
}

bool Roots::TryToReuseSurvey() {
  if (!IsQuickerAtOnce() || !registry_.is_empty()) return false;
  was_stopped_ = is_survey_stale_ = true;
  registered_.Clear();
  ListOwnStacks();
  return true;
}

void Roots::ListOwnStacks() {
  own_stacks_.Clear();
  OwnThread::ForEach([&](int, Range stack) { own_stacks_.PushBack(stack); });
}

std::span<const RootRegistry::Entry> Roots::RegisteredIn(Range range) const {
  using Entry = RootRegistry::Entry;
  const Entry *end = registered_.end(),
              *first = std::partition_point(
                  registered_.begin(), registered_.end(),
                  [&](const Entry&each) { return each.range.end <= range.start; });
  return {first, std::partition_point(
                     first, end, [&](const Entry& each) { return each.range.start < range.end; })};
}

// Records the stack below the stack pointer as dead, but only if the thread is on its own stack and
// there is no sign of a fiber's stack nested in it.
void Roots::NoteDeadStack(const StoppedThread& thread) {
  const Mapping* mapping = map_.Find(thread.lowest_live);
  if (mapping == nullptr || !mapping->may_hold_roots || thread.may_be_on_signal_stack) return;
  // A host that switches stacks by hand declares them by registering them as roots.
  for (const RootRegistry::Entry& entry :
       RegisteredIn(Range::Sized(thread.lowest_live + arch::kRedZoneBytes, 1))) {
    if (!entry.excluded) return;
  }
  const Range stack = thread.own_stack.Inward(kWordBytes).Intersect(mapping->range);
  const Range live = Range{thread.lowest_live, stack.end}.Inward(kWordBytes);
  // While the thread runs, its stack could be unmapped, and the result is only a guess anyway.
  if (!stack.Contains(thread.lowest_live) ||
      (was_stopped_ && (!os::IsReadable(live) || AnyWordIs(live, fiber_return_address_))))
    return;
  dead_stacks_.PushBack({{stack.start, live.start}, mapping});
}

Doubt Roots::ListRanges(Purpose purpose) {
  dead_stacks_.Clear();
  if (purpose == Purpose::kLeakScan || skips_dead_stacks_) {
    for (const StoppedThread& thread : world_.threads()) NoteDeadStack(thread);
  }
  holes_.Clear();
  for (const RootRange& dead : dead_stacks_) holes_.PushBack(dead.range);
  holes_.PushBack(SignalStack::AllMemory());
  holes_.Append(own_stacks_.data(), own_stacks_.size());
  for (const RootRegistry::Entry& entry : registered_) {
    if (entry.excluded) holes_.PushBack(entry.range.Inward(kWordBytes));
  }
  const auto add_hole = [&](Range hole) { holes_.PushBack(hole); };
  PageHeap* const traced_heap = registry_.traced_heap();
  if (traced_heap != nullptr) traced_heap->space.ForEachMappedRange(add_hole);
  if (purpose == Purpose::kLeakScan) malloc_pages_.space.ForEachMappedRange(add_hole);
  for (const PageHeap* pages : {&malloc_pages_, traced_heap}) {
    if (pages == nullptr) continue;
    add_hole(Range::Sized(AddressOf(pages), sizeof(*pages)));
    add_hole(pages->table.mapped());
    add_hole(pages->metadata.mapped());
  }
  std::sort(holes_.begin(), holes_.end(), [](Range a, Range b) { return a.start < b.start; });
  // AddWithoutHoles searches by end address, so make the ends ascend too.
  for (size_t i = 1; i < holes_.size(); ++i) {
    holes_[i].end = std::max(holes_[i].end, holes_[i - 1].end);
  }

  ranges_.Clear();
  for (const Mapping& mapping : map_) {
    if (mapping.may_hold_roots) {
      AddWithoutHoles(mapping.range, mapping);
      continue;
    }
    for (const RootRegistry::Entry& entry : RegisteredIn(mapping.range)) {
      const Range part = entry.range.Inward(kWordBytes).Intersect(mapping.range);
      if (!entry.excluded && !part.empty()) ranges_.PushBack({part, &mapping});
    }
  }
  return ranges_.lost_elements() || holes_.lost_elements() ? Doubt::kOutOfMemory : Doubt();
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

void Roots::ForEachGapBetweenHoles(RangeVisitor visit) const {
  uintptr_t done = 0;
  for (const Range hole : holes_) {
    if (hole.start > done) visit({done, hole.start});
    done = std::max({done, hole.start, hole.end});
  }
  visit({done, UINTPTR_MAX});
}

bool Roots::AddNewMemory(Range range) {
  static constexpr Mapping kNew{.range = {}, .may_hold_roots = true};
  const bool known =
      map_.Covers(range) && std::ranges::all_of(map_.Overlapping(range), &Mapping::may_hold_roots);
  return known || ranges_.PushBack({range, &kNew});
}

bool Roots::MayHoldAny(const Mapping& mapping) const {
  if (!mapping.may_hold_roots)
    return !std::ranges::all_of(RegisteredIn(mapping.range), &RootRegistry::Entry::excluded);
  bool any = false;
  ForEachUsed({mapping.range, &mapping}, [&](Range) { any = true; });
  return any;
}

bool Roots::Include(Range range) const {
  const auto overlaps = [&](Range other) { return other.Overlaps(range); };
  const PageHeap* traced_heap = registry_.traced_heap();
  // Shared memory may have replaced what a stale survey shows.
  if (is_survey_stale_ || std::ranges::any_of(RegisteredIn(range), &RootRegistry::Entry::excluded))
    return false;
  return (traced_heap == nullptr || !overlaps(traced_heap->space.window())) &&
         !overlaps(SignalStack::AllMemory()) && std::ranges::none_of(own_stacks_, overlaps) &&
         std::ranges::none_of(world_.threads(), overlaps, &StoppedThread::own_stack) &&
         map_.Covers(range) &&
         std::ranges::all_of(map_.Overlapping(range), &Mapping::may_hold_roots);
}

void Roots::ForEachUsed(const RootRange& root, RangeVisitor visit) const {
  // Another process may have written to a shared mapping, so visit all of it.
  if (!root.mapping->may_hold_roots) return visit(root.range);
  OsPages(proc_).ForEachUsed(root.range.Outward(os::PageBytes()), root.mapping->file_backed,
                             [&](Range used) { visit(used.Intersect(root.range)); });
}

}  // namespace tidemark
