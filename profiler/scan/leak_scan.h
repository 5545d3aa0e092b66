#ifndef TIDEMARK_PROFILER_SCAN_LEAK_SCAN_H_
#define TIDEMARK_PROFILER_SCAN_LEAK_SCAN_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/doubt.h"
#include "base/word_map.h"
#include "host/process.h"
#include "profiler/scan/frozen_heap.h"
#include "profiler/scan/scan_result.h"

namespace tidemark {

// One leak scan, in a snapshot or during a stop. It marks the malloc blocks that are reachable from
// the roots, counts the rest as lost, and groups those into structures (see ScanResult). Call
// FindLosses, then DecideChanges.
class LeakScan {
 public:
  LeakScan(Process& process, const ManagedHeap* managed, const Sites& sites, ScanResult& result)
      : metadata_(process.metadata),
        sites_(sites),
        result_(result),
        heap_(process, managed, sites),
        stack_(metadata_) {}

  // Fills in the result's sites, pages and structures.
  Doubt FindLosses();
  // Fills in the result's changes. A lost block is reclaimed only if it is a suspect from the
  // previous scan, its site allows it, and neither a block that stays nor dead stack memory points
  // to it.
  Doubt DecideChanges(absl::FunctionRef<bool(SiteId)> may_reclaim);

 private:
  using Block = FrozenHeap::Block;
  enum State : uint8_t {
    kReachable = 1,
    kLost = 2,
    kPointedTo = 4,  // By another lost block.
    kExplored = 8,
    kClaimed = 16,  // By a structure.
    kReclaimable = 32,
  };
  struct Pending {
    Block block;
    SiteId holder;
  };

  void MarkReachable();
  void Reach(Block block, SiteId holder);
  void DrainReachable(Holder root);
  void TallyLosses();
  void FindStructures();
  bool IsOnRing(Block block);
  size_t CountMutualNeighbours(Block block, Block& last);
  void Claim(Block head, bool cycle, WordMap<ScanResult::StructurePart>& parts);

  void ListChanges();
  // Calls `enter` for each block that `start` points to, and descends into those for which it
  // returns true.
  void Traverse(Block start, absl::FunctionRef<bool(Block)> enter);
  Doubt doubt();

  template <typename Visit>
  void ForEachWith(State state, Visit visit) {
    heap_.ForEachBlock([&](Block block) {
      if ((heap_.StateOf(block) & state) != 0) visit(block);
    });
  }

  MetadataArena& metadata_;
  const Sites& sites_;
  ScanResult& result_;
  FrozenHeap heap_;
  Vector<Pending> stack_;
  bool any_lost_ = false;
  bool out_of_memory_ = false;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_SCAN_LEAK_SCAN_H_
