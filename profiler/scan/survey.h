#ifndef TIDEMARK_PROFILER_SCAN_SURVEY_H_
#define TIDEMARK_PROFILER_SCAN_SURVEY_H_

#include <array>
#include <cstdint>

#include "host/threads/worker_pool.h"
#include "profiler/scan/heap_graph.h"
#include "profiler/scan/root_list.h"

namespace tidemark {

// Follows the pointers from each root in turn, and labels every block with the first and the last
// root that reach it. A block whose two labels are equal is kept alive by that root alone.
//
// Tracing the roots in ascending order gives the first label, since a labelled block is not entered
// again. A root that runs into an earlier root's blocks is traced once more, in descending order,
// for the last label. So no block is read more than twice, however many roots share it.
// Unaligned pointers are followed last, and only to blocks without a label. In a large heap many
// are chance patterns in real pointers, which would make everything look shared.
//
// In a graph that is not frozen, a block without a label may only have been missed. LeakScan
// decides.
class Survey {
 public:
  using Block = HeapGraph::Block;
  static constexpr size_t kMaxWorkers = 4;
  static constexpr SiteId kFromRoot = UINT32_MAX;

  // `workers` may be null.
  Survey(HeapGraph& graph, MappingLog& mappings, WorkerPool* workers, Vector<Root>& roots);
  Doubt Run();

  const HeapGraph& graph() const { return graph_; }
  Label FirstLabel(size_t number) const { return first_labels_[number]; }
  Label LastLabel(size_t number) const {
    return last_labels_.empty() || last_labels_[number] == 0 ? first_labels_[number]
                                                             : last_labels_[number];
  }
  // The site of the block through which one of `site` was first reached, or kFromRoot.
  SiteId Via(SiteId site) const {
    return site < via_.size() && via_[site] != kUnreached ? via_[site] : kFromRoot;
  }

 private:
  static constexpr SiteId kUnreached = kFromRoot - 1;
  struct Pending {
    Block block;
    uint32_t slice;
    SiteId via;
  };
  struct PutOff {
    Block block;
    SiteId via;
    Label label;
  };
  struct alignas(kCacheLineBytes) Stack {
    explicit Stack(MetadataArena& metadata) : pending(metadata), put_off(metadata) {}

    Vector<Pending> pending;
    Vector<PutOff> put_off;
  };
  enum class Pass : uint8_t { kAscending, kDescending, kRest };

  void TraceRoot(Label label);
  void TraceUnaligned();
  void TraceWhatIsLeft();
  bool FollowsNow(Block target, uintptr_t slot, SiteId via, Stack& stack);
  void Reach(Block block, SiteId via, Vector<Pending>& stack);
  bool Drain();
  void ShareOut(size_t workers);
  void Work(Stack& own);
  // Calls visit(target, slot, site) for the block's pointers.
  template <typename Visit>
  void Enter(Pending next, Vector<Pending>& stack, Visit visit);

  HeapGraph& graph_;
  RootList roots_;
  WorkerPool* const workers_;
  const size_t worker_count_;
  // By block. Workers race on them, harmlessly: all write the same label.
  Vector<Label> first_labels_;
  Vector<Label> last_labels_;  // Empty until the descending pass.
  Vector<uint32_t> via_;       // By site. kUnreached until one of its blocks is reached.
  std::array<Stack, kMaxWorkers> stacks_;
  Pass pass_ = Pass::kAscending;
  Label label_ = 0;         // Of the root that is being traced.
  Label least_shared_ = 0;  // It cannot share blocks with roots before this one.
  Relaxed<bool> shares_;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_SCAN_SURVEY_H_
