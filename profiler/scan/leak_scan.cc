#include "profiler/scan/leak_scan.h"

#include <algorithm>
#include <tuple>

#include "profiler/scan/suspects.h"

namespace tidemark {

Doubt LeakScan::FindLosses() {
  const bool any_candidate = ListCandidates();
  if (states_.lost_elements() || first_states_.lost_elements()) return Doubt::kOutOfMemory;
  heap_.Narrow([&](uint32_t span) { return HasStates(span); });
  if (any_candidate && !settings_.trusts_survey) KeepWhatIsPointedTo();
  TallyLosses();
  if (result_.lost.blocks != 0) FindStructures();
  return doubt();
}

void LeakScan::TallyLosses() {
  struct LastShare {
    size_t position;  // One more than that in `result_.shares`, or zero.
  };
  SiteMap<LastShare> last_shares(metadata_);
  ForEachBlock([&](Block block) {
    uint8_t& state = StateOf(block);
    if (state != 0) return;
    state = kLost;
    const Trailer trailer = heap_.TrailerOf(block);
    ScanResult::OfSite& site = result_.sites[trailer.site];
    site.lost.Add(trailer.bytes);
    result_.lost.Add(heap_.RangeOf(block).start, trailer);
    if (trailer.inherited) site.inherited.Add(trailer.bytes);

    const uintptr_t page = SpanOf(block).page->memory.start;
    const size_t bytes = heap_.RangeOf(block).size();
    auto& pages = result_.pages;
    if ((pages.empty() || pages.back().address != page) && !pages.PushBack({page, 0})) return;
    pages.back().lost_bytes += bytes;

    auto& shares = result_.shares;
    size_t& last = last_shares[trailer.site].position;
    if (last != 0 && shares[last - 1].page == page) {
      shares[last - 1].bytes += bytes;
    } else if ((last == 0 || shares.size() < ScanResult::Share::kMaxCount) &&
               shares.PushBack({page, bytes, trailer.site})) {
      last = shares.size();
    }
  });
}

void LeakScan::FindStructures() {
  ForEachWith(kLost, [&](Block block) {
    heap_.ForEachPointerIn(block, heap_.TrailerOf(block).bytes, [&](Block target, uintptr_t) {
      if (target != block) StateOf(target) |= kPointedTo;
    });
  });
  WordMap<ScanResult::StructurePart> parts(metadata_);
  ForEachWith(kLost, [&](Block block) {
    if ((StateOf(block) & kPointedTo) == 0) Claim(block, /*cycle=*/false, parts);
  });

  // Every block still unclaimed is in a pointer cycle or reachable from one. Explore from each in
  // turn. No earlier start reaches a later one, so the last unclaimed start is always in a pointer
  // cycle that no other unclaimed block points into, and can serve as a head.
  Vector<Block> starts(metadata_);
  const auto explore = [&](Block block) {
    uint8_t& state = StateOf(block);
    return (state & (kLost | kExplored | kClaimed)) == kLost && (state |= kExplored) != 0;
  };
  ForEachWith(kLost, [&](Block block) {
    if (explore(block) && starts.PushBack(block)) Traverse(block, explore);
  });
  out_of_memory_ |= starts.lost_elements();
  while (!starts.empty()) {
    const Block start = starts.PopBack();
    if ((StateOf(start) & kClaimed) == 0) Claim(start, IsOnRing(start), parts);
  }

  parts.ForEach([&](uint64_t, const auto& part) { result_.structures.PushBack(part); });
  std::sort(result_.structures.begin(), result_.structures.end(), [](const auto& a, const auto& b) {
    return std::tuple(a.head, a.inherited, b.member) < std::tuple(b.head, b.inherited, a.member);
  });
}

// `block` leads back to itself. So does every node of a tree or a list whose nodes point back to
// their parents, as std::map's do, but nobody would call those cycles. There, a node and its
// neighbours point to each other. Two blocks that do so only with each other are a true cycle.
bool LeakScan::IsOnRing(Block block) {
  Block neighbour{}, ignored{};
  const size_t count = CountMutualNeighbours(block, neighbour);
  return count == 0 || (count == 1 && CountMutualNeighbours(neighbour, ignored) == 1);
}

// Looks only at the first few lost blocks that `block` points to, to keep the scan linear.
size_t LeakScan::CountMutualNeighbours(Block block, Block& last) {
  constexpr size_t kMaxBytesRead = 4 * kKiB;
  const auto for_each_target = [&](Block from, HeapGraph::PointerVisitor visit) {
    heap_.ForEachPointerIn(from, std::min(heap_.TrailerOf(from).bytes, kMaxBytesRead), visit);
  };
  std::array<Block, 16> targets;
  Block* end = targets.begin();
  for_each_target(block, [&](Block target, uintptr_t) {
    if (end != targets.end() && target != block && (StateOf(target) & kLost) != 0 &&
        std::find(targets.begin(), end, target) == end)
      *end++ = target;
  });
  return std::count_if(targets.begin(), end, [&](Block target) {
    bool mutual = false;
    for_each_target(target, [&](Block back, uintptr_t) { mutual |= back == block; });
    if (mutual) last = target;
    return mutual;
  });
}

void LeakScan::Claim(Block head, bool cycle, WordMap<ScanResult::StructurePart>& parts) {
  const Trailer head_trailer = heap_.TrailerOf(head);
  const auto add = [&](SiteId member, size_t bytes) {
    auto* part = parts.FindOrAdd(BitAt(63) | uint64_t{head_trailer.inherited} << 62 |
                                 uint64_t{head_trailer.site} << 32 | member);
    out_of_memory_ |= part == nullptr;
    if (part == nullptr) return;
    *part = {head_trailer.site, member, head_trailer.inherited, part->cycle || cycle, part->tally};
    part->tally.Add(bytes);
  };
  bool any_member = false;
  StateOf(head) |= kClaimed;
  Traverse(head, [&](Block block) {
    uint8_t& state = StateOf(block);
    if ((state & (kLost | kClaimed)) != kLost) return false;
    state |= kClaimed;
    const Trailer trailer = heap_.TrailerOf(block);
    add(trailer.site, trailer.bytes);
    return any_member = true;
  });
  if (any_member) add(ScanResult::StructurePart::kHeads, head_trailer.bytes);
}

Doubt LeakScan::DecideChanges(absl::FunctionRef<bool(SiteId)> may_reclaim) {
  bool any_reclaimable = false;
  ForEachWith(kLost, [&](Block block) {
    if (!Suspects::Contains(SpanOf(block), block.index) || !heap_.IsWritable(block)) return;
    if (!may_reclaim(heap_.TrailerOf(block).site)) return;
    StateOf(block) |= kReclaimable;
    any_reclaimable = true;
  });
  if (any_reclaimable) {
    Vector<Block> held(metadata_);
    const auto hold = [&](Block block, uintptr_t) {
      uint8_t& state = StateOf(block);
      if ((state & kReclaimable) != 0 && held.PushBack(block)) state &= ~kReclaimable;
    };
    for (const RootRange& dead : process_.roots.dead_stacks()) {
      ForEachSliceOf(process_, dead, false,
                     [&](Range slice) { heap_.ForEachPointerInMemory(slice, hold); });
    }
    ForEachWith(kLost, [&](Block block) {
      if ((StateOf(block) & kReclaimable) == 0)
        heap_.ForEachPointerIn(block, heap_.TrailerOf(block).bytes, hold);
    });
    while (!held.empty()) {
      const Block block = held.PopBack();
      heap_.ForEachPointerIn(block, heap_.TrailerOf(block).bytes, hold);
    }
    out_of_memory_ |= held.lost_elements();
  }
  ListChanges();
  return doubt();
}

void LeakScan::ListChanges() {
  using Change = ScanResult::Change;
  ForEachBlock([&](Block block) {
    Span& span = SpanOf(block);
    const uint8_t state = StateOf(block);
    const bool suspected = Suspects::Contains(span, block.index), lost = (state & kLost) != 0;
    if (suspected == lost && (state & kReclaimable) == 0) return;
    auto& spans = result_.spans;
    if ((spans.empty() || spans.back().span != &span) &&
        !spans.PushBack({&span, span.page->arena, span.grid.start, span.serial, 0})) {
      return;
    }
    ++spans.back().count;
    result_.changes.PushBack({heap_.TrailerOf(block).site, static_cast<uint16_t>(block.index),
                              !suspected ? Change::kSuspect
                              : lost     ? Change::kReclaim
                                         : Change::kClear});
  });
}

void LeakScan::Traverse(Block start, absl::FunctionRef<bool(Block)> enter) {
  for (stack_.PushBack(start); !stack_.empty();) {
    const Block block = stack_.PopBack();
    heap_.ForEachPointerIn(block, heap_.TrailerOf(block).bytes, [&](Block target, uintptr_t) {
      if (enter(target)) stack_.PushBack(target);
    });
  }
}

Doubt LeakScan::doubt() {
  const bool whole = !result_.sites.lost_elements() &&
                     result_.AllVectors([](const auto& vector) { return !vector.lost_elements(); });
  return !whole || out_of_memory_ || stack_.lost_elements() ? Doubt::kOutOfMemory : heap_.doubt();
}

}  // namespace tidemark
