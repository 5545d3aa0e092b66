#include "profiler/scan/root_list.h"

#include <algorithm>
#include <tuple>

#include "host/proc/loader.h"

namespace tidemark {

namespace {

// A report lists each global word apart, up to this many. Past that, neighbours are joined.
constexpr size_t kMaxSingleWords = 4096;
constexpr size_t kMaxGlobals = 40'000;

}  // namespace

void ForEachSliceOf(const Process& process, const RootRange& root, bool follows_root,
                    absl::FunctionRef<void(Range)> visit) {
  const Range readable{root.range.start - (follows_root ? kWordBytes : 0), root.range.end};
  process.roots.ForEachUsed(root, [&](Range used) {
    for (uintptr_t at = used.start; at < used.end; at += HeapGraph::kSliceBytes)
      visit(Range{at - kWordBytes, std::min(used.end, at + HeapGraph::kSliceBytes)}.Intersect(
          readable));
  });
}

RootList::RootList(HeapGraph& graph, MappingLog& mappings, Vector<Root>& roots)
    : graph_(graph),
      process_(graph.heaps().process),
      roots_(roots),
      mappings_(process_.metadata),
      places_(process_.metadata),
      sources_(process_.metadata),
      targets_(process_.metadata) {
  mappings.CopyTo(mappings_);
}

Doubt RootList::Fill() {
  for (const StoppedThread& thread : process_.world.threads()) {
    places_.PushBack({thread.lowest_live, thread.id});
    places_.PushBack({thread.thread_local_word, thread.id});
  }
  std::sort(places_.begin(), places_.end(), [](Place a, Place b) { return a.address < b.address; });
  uintptr_t last_end = 0;
  for (const RootRange& root : process_.roots.ranges())
    AddRange(root, root.range.start == std::exchange(last_end, root.range.end));
  AddGlobals();
  AddRegisters();

  const auto key = [](const Source& each) {
    return std::tuple(each.is_weak, each.root.kind, each.root.id, each.root.words.start);
  };
  std::sort(sources_.begin(), sources_.end(),
            [&](const Source& a, const Source& b) { return key(a) < key(b); });
  const Source* previous = nullptr;
  for (Source& source : sources_) {
    const bool same = previous != nullptr && source.root.kind != Root::kGlobal &&
                      source.root.kind == previous->root.kind &&
                      source.root.id == previous->root.id;
    source.label = same ? previous->label : Add(source.root);
    if (!source.is_weak) first_weak_ = source.label;
    previous = &source;
  }
  ++first_weak_;
  return sources_.lost_elements() || targets_.lost_elements() || roots_.lost_elements()
             ? Doubt::kOutOfMemory
             : Doubt();
}

// If the labels run out, the remaining roots share the last.
Label RootList::Add(Root root) {
  if (roots_.size() < UINT16_MAX - 1) roots_.PushBack(root);
  return last();
}

void RootList::AddRange(const RootRange& root, bool follows_root) {
  Range rest = root.range;
  // Takes the start of `rest`, up to `end`.
  const auto add = [&](uintptr_t end, Root::Kind kind, uint32_t id, bool is_weak) {
    const Range part = rest.Intersect({0, end});
    if (part.empty()) return;
    sources_.PushBack({{kind, id, Range::Sized(part.start, 0)},
                       is_weak,
                       true,
                       std::exchange(follows_root, true),
                       0,
                       part,
                       *root.mapping});
    rest.start = part.end;
  };

  if (const Range globals = rest.Intersect(ModuleAround(rest.start).Outward(os::PageBytes()));
      !globals.empty()) {
    ForEachSliceOf(process_, {globals, root.mapping}, std::exchange(follows_root, true),
                   [&](Range slice) { ReadGlobals(slice, *root.mapping); });
    rest.start = globals.end;
  }
  // The kernel merges neighbouring mappings, so `whole` is only what one call has mapped.
  const auto add_mapped = [&](Range whole, SiteId site, bool is_stack) {
    const int thread = ThreadIn(whole.Intersect(root.mapping->range));
    thread != 0 ? add(whole.end, Root::kThread, thread, true)
                : add(whole.end, Root::kMapping, site, is_stack);
  };
  if (const PageHeap& own = process_.malloc_heap.pages();
      Range{own.claim_page.start, own.spare.end}.Contains(rest.start))
    add(rest.end, Root::kPinned, 0, true);
  const auto* entry =
      std::partition_point(mappings_.begin(), mappings_.end(),
                           [&](const auto& each) { return each.range.end <= rest.start; });
  uintptr_t unknown = entry != mappings_.begin() ? entry[-1].range.end : 0;
  for (; entry != mappings_.end() && entry->range.start < rest.end; unknown = entry++->range.end) {
    add_mapped({unknown, entry->range.start}, kUnknownSite, false);
    add_mapped(entry->range, entry->site, entry->is_stack);
  }
  add_mapped({unknown, entry != mappings_.end() ? entry->range.start : UINTPTR_MAX}, kUnknownSite,
             false);
}

// The thread whose stack or thread-local storage lies in `memory`, or zero.
int RootList::ThreadIn(Range memory) const {
  const Place* place = std::partition_point(
      places_.begin(), places_.end(), [&](Place each) { return each.address < memory.start; });
  return place != places_.end() && memory.Contains(place->address) ? place->thread : 0;
}

// Once there are many pointers, a table of them is not listed, but read again when it is traced.
// Its edges are listed, since they may be in other variables.
void RootList::ReadGlobals(Range slice, const Mapping& mapping) {
  constexpr size_t kManyPointers = 128 * kKiB, kEdge = 128, kWidestGap = 256;
  size_t kept = targets_.size();
  graph_.ForEachPointerInMemory(slice, [&](Block block, uintptr_t slot) {
    if (graph_.IsAllocated(block)) targets_.PushBack({block, slot});
  });
  if (kept < kManyPointers) return;
  std::sort(targets_.begin() + kept, targets_.end(),
            [](Target a, Target b) { return a.slot < b.slot; });
  for (size_t first = kept, end = kept; first < targets_.size(); first = end) {
    while (++end < targets_.size() && targets_[end].slot - targets_[end - 1].slot <= kWidestGap) {
    }
    for (size_t at = first; at < end; ++at) {
      if (at == first + kEdge && end - first >= 4 * kEdge) {
        const uintptr_t start = targets_[std::exchange(at, end - kEdge)].slot;
        const Range words{start, targets_[at - 1].slot + kWordBytes};
        sources_.PushBack(
            {{Root::kGlobal, 0, words}, false, true, false, 0, words.Outward(kWordBytes), mapping});
      }
      targets_[kept++] = targets_[at];
    }
  }
  targets_.Resize(kept);
}

// Neighbours that point to blocks of one site are probably in one array, so those are joined first.
void RootList::AddGlobals() {
  std::sort(targets_.begin(), targets_.end(), [](Target a, Target b) { return a.slot < b.slot; });
  const size_t count = targets_.size(), longest = count / kMaxSingleWords + 1;
  const auto site_of = [&](size_t target) { return graph_.TrailerOf(targets_[target].block).site; };
  for (size_t first = 0, globals = 0; first < count; ++globals) {
    size_t end = first + 1;
    while (end < count && end - first < longest &&
           (globals > kMaxGlobals || site_of(end) == site_of(first)))
      ++end;
    const Root root{Root::kGlobal, 0, {targets_[first].slot, targets_[end - 1].slot + kWordBytes}};
    sources_.PushBack({root, false, false, false, 0, {std::exchange(first, end), end}, {}});
  }
}

void RootList::AddRegisters() {
  const uintptr_t* registers = process_.world.registers().data();
  size_t done = 0;
  for (const StoppedThread& thread : process_.world.threads()) {
    const size_t first = targets_.size();
    graph_.ForEachPointerInCopy(registers + done, {0, (thread.registers_end - done) * kWordBytes},
                                [&](Block block, uintptr_t slot) {
                                  targets_.PushBack({block, slot});
                                });
    done = thread.registers_end;
    sources_.PushBack({{Root::kThread, static_cast<uint32_t>(thread.id), {}},
                       true,
                       false,
                       false,
                       0,
                       {first, targets_.size()},
                       {}});
  }
}

void RootList::ForEachPointer(Label label, HeapGraph::PointerVisitor visit,
                              absl::FunctionRef<bool()> after_slice) const {
  const Source* source = std::partition_point(
      sources_.begin(), sources_.end(), [&](const Source& each) { return each.label < label; });
  for (bool goes_on = true; goes_on && source != sources_.end() && source->label == label;
       ++source) {
    if (!source->is_memory) {
      for (size_t i = source->range.start; i < source->range.end; ++i)
        visit(targets_[i].block, targets_[i].slot);
      goes_on = after_slice();
      continue;
    }
    ForEachSliceOf(process_, {source->range, &source->mapping}, source->follows_root,
                   [&](Range slice) {
                     if (!goes_on) return;
                     graph_.ForEachPointerInMemory(slice, [&](Block block, uintptr_t slot) {
                       // A whole pointer in the word before the range belongs to the root before.
                       if (slot + kWordBytes > source->range.start) visit(block, slot);
                     });
                     goes_on = after_slice();
                   });
  }
}

}  // namespace tidemark
