#ifndef TIDEMARK_PROFILER_SCAN_ROOT_LIST_H_
#define TIDEMARK_PROFILER_SCAN_ROOT_LIST_H_

#include <cstdint>

#include "profiler/scan/heap_graph.h"
#include "profiler/stacks/mapping_log.h"

namespace tidemark {

// Something outside the heaps that keeps blocks alive, as reports name it.
struct Root {
  enum Kind : uint8_t { kNone, kGlobal, kMapping, kThread, kPinned, kGarbage, kIgnored };
  bool operator==(const Root&) const = default;

  Kind kind = kNone;
  uint32_t id = 0;  // A thread's id, or a mapping's site.
  Range words;      // Of a global: the pointers in it. Of a mapping: where it starts.
};
// One more than a position in the list of roots, or zero for none.
using Label = uint16_t;

// Calls visit(slice) for the parts of a root that may hold pointers. Each slice starts a word
// early, for an unaligned pointer that straddles two, unless that word is no root.
void ForEachSliceOf(const Process& process, const RootRange& root, bool follows_root,
                    absl::FunctionRef<void(Range)> visit);

// Sorts the roots into globals, mappings by site, and threads, and numbers them in that order. It
// keeps its own copy of all that it needs, since a cycle may survey the process again meanwhile.
class RootList {
 public:
  using Block = HeapGraph::Block;

  RootList(HeapGraph& graph, MappingLog& mappings, Vector<Root>& roots);
  // Uses the ranges that Roots listed last, and the threads of the last stop.
  Doubt Fill();

  // Stacks are full of passing and stale pointers. So the roots from this one on count only for
  // blocks that no earlier one reaches.
  Label first_weak() const { return first_weak_; }
  Label last() const { return static_cast<Label>(roots_.size()); }
  Label Add(Root root);

  // Calls `after_slice` now and then. That may breathe, and returns false to skip the rest.
  void ForEachPointer(Label label, HeapGraph::PointerVisitor visit,
                      absl::FunctionRef<bool()> after_slice) const;

 private:
  // Memory to read, or else a range of positions in `targets_`.
  struct Source {
    Root root;
    bool is_weak;
    bool is_memory;
    bool follows_root;
    Label label;
    Range range;
    Mapping mapping;
  };
  struct Target {
    Block block;
    uintptr_t slot;
  };
  struct Place {
    uintptr_t address;
    int thread;
  };

  void AddRange(const RootRange& root, bool follows_root);
  int ThreadIn(Range memory) const;
  void ReadGlobals(Range slice, const Mapping& mapping);
  void AddGlobals();
  void AddRegisters();

  HeapGraph& graph_;
  Process& process_;
  Vector<Root>& roots_;
  Vector<MappingLog::Entry> mappings_;
  Vector<Place> places_;    // In order of address.
  Vector<Source> sources_;  // In order of label.
  Vector<Target> targets_;
  Label first_weak_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_SCAN_ROOT_LIST_H_
