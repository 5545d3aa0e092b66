#include "gc/marking/written_cards.h"

namespace tidemark {

namespace {

// The page tables of a share take some 20 us to walk, and a worker about 100 us to wake.
constexpr size_t kShareBytes = 32 * kMiB;
constexpr size_t kSharesPerWorker = 8, kSharesPerBusyCore = 16;

// Joins adjacent runs of cards, and calls `visit` for each.
void TakeRuns(CompressedCardTable& table, Range range, RangeVisitor visit) {
  Range run;
  table.Take(range, [&](uintptr_t start, uint64_t cards) {
    ForEachRun(cards, [&](size_t first, size_t count) {
      const Range next =
          Range::Sized(start + first * table.card_bytes(), count * table.card_bytes());
      if (next.start != run.end && !run.empty()) visit(run);
      run = {next.start == run.end ? run.start : next.start, next.end};
    });
  });
  if (!run.empty()) visit(run);
}

// Calls visit(span, part) for the parts of `range`. The span is null where there is none.
template <typename Visit>
void SplitBySpan(const ManagedHeap& heap, Range range, Visit visit) {
  for (uintptr_t at = range.start; at < range.end;) {
    ManagedSpan* span = heap.SpanAt(at);
    const uintptr_t span_end = span != nullptr ? span->grid.start + span->blocks_bytes : 0;
    const Range part{at, std::min(range.end, AlignUp(std::max(span_end, at + 1), kSegmentBytes))};
    visit(span, part);
    at = part.end;
  }
}

bool IsWorthArming(const ManagedSpan& span, Cycle cycle, WrittenCards::Arm arm) {
  if (span.owned.get()) return false;
  const bool live = span.MayHaveLive(cycle);
  // Leaf blocks hold no pointers. Old ones are armed only so that stops do not list them as
  // written.
  if (span.scan == ManagedSpan::Scan::kNever) return live && span.has_old && span.grid.capacity > 1;
  return live || arm == WrittenCards::Arm::kEverything;
}

// Nothing will be allocated from such a span before the sweep. Arming it with its neighbours saves
// system calls, keeps huge pages whole, and leaves less for the next pass and the stop to look at.
bool IsFilled(const ManagedSpan& span) {
  return !span.owned.get() && !span.in_pool.get() && span.grid.capacity > 1;
}

}  // namespace

Doubt WrittenCards::Collect(Cycle cycle, Arm arm) {
  const bool only_changed =
      process_.roots.IsQuickerAtOnce() && !WriteTracker::expects_host_registrations();
  if (Doubt doubt = CollectFromRoots(/*arm=*/true, only_changed)) return doubt;
  for (const Mapping& mapping : process_.roots.map().Overlapping(heap_.window())) {
    if (Doubt doubt = CollectFromHeap(mapping, cycle, arm)) return doubt;
  }
  return cards_.lost_any() ? Doubt::kOutOfMemory : Doubt();
}

Doubt WrittenCards::CollectInStop(Cycle cycle, bool is_stale) {
  const Range heap = heap_.pages().space.extent();
  const size_t shares = DivideUp(heap.size(), kShareBytes);
  const auto share = [&](size_t index) {
    return Range::Sized(heap.start + index * kShareBytes, kShareBytes).Intersect(heap);
  };
  Relaxed<Doubt> failure;
  // Only a long walk is worth pushing parked threads off their cores.
  const size_t workers =
      std::max({std::min(1 + shares / kSharesPerWorker, process_.world.IdleCores()),
                shares / kSharesPerBusyCore, size_t{process_.roots.has_many_mappings() ? 2U : 1U}});
  // The roots come first, since they take longest.
  const size_t for_roots = is_stale ? 2 : 1;
  workers_.ForEachIndex(workers, for_roots + shares, [&](size_t, size_t index) {
    const Doubt doubt = index >= for_roots ? ListHeap(share(index - for_roots), cycle)
                        : is_stale         ? ListChangedRoots(/*untracked=*/index == 1)
                                   : CollectFromRoots(/*arm=*/false, /*only_changed=*/false);
    if (doubt) failure.set(doubt);
  });
  if (is_stale && !failure.get()) failure.set(AddChangedRoots());
  return cards_.lost_any() ? Doubt::kOutOfMemory : failure.get();
}

// With a few system calls for all mappings together. See WriteTracker::ListChanged.
Doubt WrittenCards::ListChangedRoots(bool untracked) {
  Vector<Range>& list = untracked ? untracked_ : written_;
  list.Clear();
  Doubt doubt;
  process_.roots.ForEachGapBetweenHoles([&](Range gap) {
    if (!doubt)
      doubt = tracker_.ListChanged(gap, untracked,
                                   [&](Range changed) { list.PushBack(changed.Intersect(gap)); });
  });
  return list.lost_elements() ? Doubt::kOutOfMemory : doubt;
}

// Leaves both lists in `written_`, in order of address.
Doubt WrittenCards::JoinChangedRoots() {
  if (!written_.Append(untracked_.data(), untracked_.size())) return Doubt::kOutOfMemory;
  std::ranges::sort(written_, {}, &Range::start);
  return {};
}

Doubt WrittenCards::AddChangedRoots() {
  if (Doubt doubt = JoinChangedRoots()) return doubt;
  for (const Range changed : written_) {
    cards_.pending.Add(changed);
    if (!process_.roots.AddNewMemory(changed)) return Doubt::kOutOfMemory;
  }
  return {};
}

Doubt WrittenCards::CollectFromRoots(bool arm, bool only_changed) {
  if (only_changed) {
    for (const bool untracked : {false, true}) {
      if (Doubt doubt = ListChangedRoots(untracked)) return doubt;
    }
    if (Doubt doubt = JoinChangedRoots()) return doubt;
  }
  const Range* changed = written_.begin();
  for (const RootRange& root : process_.roots.ranges()) {
    const Range tracked = TrackedPart(root);
    while (only_changed && changed != written_.end() && changed->end <= root.range.start) ++changed;
    if (tracked.empty() ||
        (only_changed && (changed == written_.end() || changed->start >= tracked.end)))
      continue;
    if (Doubt doubt =
            tracker_.CollectWritten(tracked, root.mapping->range, root.mapping->file_backed, arm,
                                    [&](Range written) { cards_.pending.Add(written); })) {
      return doubt;
    }
  }
  return {};
}

Doubt WrittenCards::CollectFromHeap(const Mapping& mapping, Cycle cycle, Arm arm) {
  written_.Clear();
  if (Doubt doubt = tracker_.ListWritten(mapping.range.Intersect(heap_.window()),
                                         [&](Range written) { written_.PushBack(written); })) {
    return doubt;
  }
  if (written_.lost_elements()) return Doubt::kOutOfMemory;

  // One call arms a whole run: what lies between its written cards is armed already. Beyond the
  // part that is worth arming, it arms only whole huge pages.
  Range run, worth;
  Doubt doubt;
  const auto arm_run = [&] {
    const Range armed = worth.Hull(run.Inward(kGranuleBytes)).Outward(os::PageBytes());
    if (!armed.empty() && !doubt) {
      doubt = tracker_.CollectWritten(armed, mapping.range, /*file_backed=*/false, /*arm=*/true,
                                      [&](Range written) { cards_.pending.Add(written); });
    }
    run = worth = {};
  };
  for (const Range written : written_) {
    SplitBySpan(heap_, written, [&](ManagedSpan* span, Range part) {
      const bool is_worth = span != nullptr && IsWorthArming(*span, cycle, arm);
      const bool joins = is_worth || (span != nullptr && IsFilled(*span));
      if (!joins || part.start > run.end + kGranuleBytes) arm_run();
      if (span != nullptr && !is_worth) AddWritten(*span, part, cycle);
      if (!joins) return;
      run = run.Hull(part);
      if (is_worth) worth = worth.Hull(part);
      span->armed = true;
    });
  }
  arm_run();
  return doubt;
}

// Asks about each mapping separately: if a query covers one that is not registered for tracking,
// its whole range counts as written. So does what a stale survey lacks.
Doubt WrittenCards::ListHeap(Range range, Cycle cycle) {
  const auto add = [&](Range written) {
    SplitBySpan(heap_, written, [&](const ManagedSpan* span, Range part) {
      if (span != nullptr) AddWritten(*span, part, cycle);
    });
  };
  for (const Mapping& mapping : process_.roots.map().Overlapping(range)) {
    const Range part = mapping.range.Intersect(range);
    add({std::exchange(range.start, part.end), part.start});
    if (Doubt doubt = tracker_.ListWritten(part, add)) return doubt;
  }
  add(range);
  return {};
}

void WrittenCards::AddWritten(const ManagedSpan& span, Range part, Cycle cycle) {
  if (span.scan == ManagedSpan::Scan::kNever || !span.MayHaveLive(cycle)) return;
  if (span.grid.block_bytes <= kMaxSmallBlock) return cards_.pending.Add(part);
  // Reading what was never touched would cost time and page tables.
  OsPages(process_.proc).ForEachUsed(part, /*file_backed=*/false, [&](Range used) {
    cards_.pending.Add(used);
  });
}

void WrittenCards::HandPendingTo(Marker& marker) {
  for (const RootRange& root : process_.roots.ranges()) {
    TakeRuns(cards_.pending, TrackedPart(root), [&](Range run) { marker.AddRoots(run); });
  }

  TakeRuns(cards_.pending, heap_.pages().space.extent(), [&](Range run) { marker.AddCards(run); });
}

void WrittenCards::HandUntrackedTo(Marker& marker) const {
  for (const RootRange& root : process_.roots.ranges()) {
    const Range tracked = TrackedPart(root);
    if (tracked.empty()) {
      process_.roots.ForEachUsed(root, [&](Range used) { marker.AddRoots(used); });
      continue;
    }
    for (const Range end :
         {Range{root.range.start, tracked.start}, Range{tracked.end, root.range.end}}) {
      if (!end.empty()) marker.AddRoots(end);
    }
  }
}

bool WrittenCards::AnyPendingIsProtected() {
  bool any = false;
  for (const Mapping& mapping : process_.roots.map()) {
    if (mapping.readable) continue;
    written_.Clear();
    TakeRuns(cards_.pending, mapping.range, [&](Range run) {
      process_.roots.ForEachUsed({run, &mapping}, [&](Range used) { written_.PushBack(used); });
    });
    for (const Range used : written_) cards_.pending.Add(used);
    any = any || !written_.empty() || written_.lost_elements();
  }
  return any;
}

Range WrittenCards::TrackedPart(const RootRange& root) const {
  return root.mapping->may_hold_roots ? root.range.Inward(cards_.pending.card_bytes()) : Range{};
}

}  // namespace tidemark
