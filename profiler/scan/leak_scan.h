#ifndef TIDEMARK_PROFILER_SCAN_LEAK_SCAN_H_
#define TIDEMARK_PROFILER_SCAN_LEAK_SCAN_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/doubt.h"
#include "base/word_map.h"
#include "profiler/scan/scan_result.h"
#include "profiler/scan/survey.h"

namespace tidemark {

// Decides which malloc blocks are lost, in a snapshot or during a stop, and groups those into
// structures (see ScanResult). Call FindLosses, then DecideChanges.
//
// The blocks that a survey did not reach, and that are older than it, are *candidates*. All others
// are taken to be reachable, so one pass through memory, in order of address, finds the candidates
// that something else points to. Those that are left, and that these do not lead to, are lost. A
// wrong label in the survey can so hide a leak until the next scan, but never make a false one.
class LeakScan {
 public:
  struct Settings {
    // The survey has seen this very heap, frozen, and all pointers in it. No pass is needed.
    bool trusts_survey = false;
    // For a snapshot: gives up its copy of the memory that the pass has left behind, so that the
    // host's writes there copy nothing.
    bool discards = false;
  };

  // `heap` is frozen and indexed, and the roots are listed. It may be the survey's own graph.
  LeakScan(HeapGraph& heap, const Survey& survey, Settings settings, ScanResult& result)
      : survey_(survey),
        settings_(settings),
        process_(heap.heaps().process),
        metadata_(process_.metadata),
        sites_(heap.heaps().sites),
        result_(result),
        heap_(heap),
        first_states_(metadata_),
        states_(metadata_),
        stack_(metadata_) {}

  // Fills in the result's sites, pages and structures.
  Doubt FindLosses();
  // Fills in the result's changes. A lost block is reclaimed only if it is a suspect from the
  // previous scan, its site allows it, and neither a block that stays nor dead stack memory points
  // to it.
  Doubt DecideChanges(absl::FunctionRef<bool(SiteId)> may_reclaim);

 private:
  using Block = HeapGraph::Block;
  // A candidate has none of these.
  enum State : uint8_t {
    kKept = 1,  // Reachable, or free.
    kLost = 2,
    kPointedTo = 4,  // By another lost block.
    kExplored = 8,
    kClaimed = 16,  // By a structure.
    kReclaimable = 32,
  };
  static constexpr size_t kNoStates = SIZE_MAX;

  // These are in leak_scan_search.cc.
  bool ListCandidates();
  void KeepWhatIsPointedTo();
  void SearchRoots(HeapGraph::PointerVisitor visit);
  void SearchSpan(uint32_t span, HeapGraph::PointerVisitor visit);
  void Discard(uintptr_t end, uintptr_t next_start);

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

  Span& SpanOf(Block block) const { return *heap_.spans()[block.span].span; }
  // Only spans with candidates or suspects have states. No other's blocks are visited.
  bool HasStates(uint32_t span) const { return first_states_[span] != kNoStates; }
  uint8_t& StateOf(Block block) const { return states_[first_states_[block.span] + block.index]; }
  template <typename Visit>
  void ForEachBlock(Visit visit) const {
    for (uint32_t span = 0; span < first_states_.size(); ++span) {
      const size_t count = HasStates(span) ? heap_.spans()[span].grid.capacity : 0;
      for (uint32_t index = 0; index < count; ++index) visit(Block{span, index});
    }
  }
  template <typename Visit>
  void ForEachWith(State state, Visit visit) const {
    ForEachBlock([&](Block block) {
      if ((StateOf(block) & state) != 0) visit(block);
    });
  }

  const Survey& survey_;
  const Settings settings_;
  Process& process_;
  MetadataArena& metadata_;
  const Sites& sites_;
  ScanResult& result_;
  HeapGraph& heap_;
  Vector<size_t> first_states_;  // By span.
  Vector<uint8_t> states_;
  Vector<Block> stack_;
  uintptr_t discard_from_ = 0;
  bool out_of_memory_ = false;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_SCAN_LEAK_SCAN_H_
