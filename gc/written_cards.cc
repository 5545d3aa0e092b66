#include "gc/written_cards.h"

namespace tidemark {

namespace {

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

}  // namespace

Doubt WrittenCards::Collect(Cycle cycle, Arm arm) {
  for (const RootRange& root : process_.roots.ranges()) {
    const Range tracked = TrackedPart(root);
    if (tracked.empty()) continue;
    if (Doubt doubt = tracker_.CollectWritten(
            tracked, root.mapping->range, root.mapping->file_backed, arm != Arm::kNothing,
            [&](Range written) { cards_.pending.Add(written); })) {
      return doubt;
    }
  }
  CollectNewCode();
  for (const Mapping& mapping : process_.roots.map()) {
    if (!mapping.range.Overlaps(process_.heap.window())) continue;
    if (Doubt doubt = CollectFromHeap(mapping, cycle, arm)) return doubt;
  }
  return cards_.lost_any() ? kOutOfMemory : Doubt();
}

// Making a card executable is no write, but its last scan saw only the aligned words.
void WrittenCards::CollectNewCode() {
  Vector<Range> code(process_.heap.metadata());
  const Range* known = known_code_.begin();
  for (const RootRange& root : process_.roots.ranges()) {
    if (!root.mapping->generated_code || TrackedPart(root).empty()) continue;
    code.PushBack(root.range);
    while (known != known_code_.end() && known->end <= root.range.start) ++known;
    if (known != known_code_.end() && known->Contains(root.range)) continue;
    process_.roots.ForEachUsed(root, [&](Range used) { cards_.pending.Add(used); });
  }
  known_code_.Swap(code);
}

Doubt WrittenCards::CollectFromHeap(const Mapping& mapping, Cycle cycle, Arm arm) {
  written_.Clear();
  if (Doubt doubt = tracker_.ListWritten(mapping.range.Intersect(process_.heap.window()),
                                         [&](Range written) { written_.PushBack(written); })) {
    return doubt;
  }
  if (written_.lost_elements()) return kOutOfMemory;

  // One call arms a whole run: what lies between its written cards is armed already.
  Range run;
  Doubt doubt;
  const auto arm_run = [&] {
    if (!run.empty() && !doubt) {
      doubt = tracker_.CollectWritten(run, mapping.range, /*file_backed=*/false, /*arm=*/true,
                                      [&](Range written) { cards_.pending.Add(written); });
    }
    run = {};
  };
  for (const Range written : written_) {
    for (Range part{0, written.start}; part.end < written.end;) {
      ManagedSpan* span = process_.heap.SpanAt(part.end);
      const uintptr_t span_end = span != nullptr ? span->grid.start + span->blocks_bytes : 0;
      part = {part.end,
              std::min(written.end, AlignUp(std::max(span_end, part.end + 1), kSegmentBytes))};
      const bool scanned = span != nullptr && span->scan != ManagedSpan::Scan::kNever;
      const bool live = span != nullptr && span->MayHaveLive(cycle);
      // Old leaves are armed only so that each stop need not step over them one by one.
      const bool worth_arming = scanned ? live || arm == Arm::kEverything
                                        : live && span->has_old && span->grid.capacity > 1;
      if (arm == Arm::kNothing || !worth_arming || span->owned.get()) {
        arm_run();
        if (scanned && live) AddWritten(*span, part);
        continue;
      }
      if (part.start > run.end + kGranuleBytes) arm_run();
      run = {run.empty() ? part.start : run.start, part.end};
      span->armed = true;
    }
  }
  arm_run();
  return doubt;
}

// Reading what was never touched would cost time and page tables.
void WrittenCards::AddWritten(const ManagedSpan& span, Range part) {
  if (span.grid.block_bytes <= kMaxSmallBlock) return cards_.pending.Add(part);
  PageMap(process_.proc.pagemap).ForEachUsed(part, /*file_backed=*/false, [&](Range used) {
    cards_.pending.Add(used);
  });
}

void WrittenCards::HandPendingTo(Marker& marker) {
  for (const RootRange& root : process_.roots.ranges()) {
    TakeRuns(cards_.pending, TrackedPart(root), [&](Range run) { marker.AddRoots(root, run); });
  }

  TakeRuns(cards_.pending, process_.heap.pages().space.extent(),
           [&](Range run) { marker.AddCards(run); });
}

void WrittenCards::HandUntrackedTo(Marker& marker) const {
  for (const RootRange& root : process_.roots.ranges()) {
    const Range tracked = TrackedPart(root);
    if (tracked.empty()) {
      process_.roots.ForEachUsed(root, [&](Range used) { marker.AddRoots(root, used); });
      continue;
    }
    for (const Range end :
         {Range{root.range.start, tracked.start}, Range{tracked.end, root.range.end}}) {
      if (!end.empty()) marker.AddRoots(root, end);
    }
  }
}

Range WrittenCards::TrackedPart(const RootRange& root) const {
  return root.mapping->may_hold_roots && !root.former_code
             ? root.range.Inward(cards_.pending.card_bytes())
             : Range{};
}

}  // namespace tidemark
