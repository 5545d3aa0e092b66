#ifndef TIDEMARK_GC_MARKING_FROZEN_MARKING_H_
#define TIDEMARK_GC_MARKING_FROZEN_MARKING_H_

#include "gc/marking/indirect_marking.h"
#include "gc/marking/marking.h"
#include "gc/marking/verifier.h"
#include "host/snapshot.h"

namespace tidemark {

// Marks from all roots in one pass. Memory must not change meanwhile: call in a stop or inside a
// snapshot. IndirectMarking::AskForRoots must have run. `verifier` may be null. It gives up, with
// Doubt::kNotConverging, once the roots and the marked blocks exceed `most_bytes`.
Doubt MarkFromAllRoots(Process& process, Marking& marking, IndirectMarking& indirect,
                       Verifier* verifier, size_t most_bytes = SIZE_MAX);

// Marks without write tracking: a snapshot (a frozen clone of the process) marks its copy of the
// heap while the host runs on, and sends the live maps back.
class SnapshotMarking {
 public:
  SnapshotMarking(Process& process, ManagedHeap& heap, IndirectMarking& indirect,
                  WorkerPool& workers, Verifier* verifier)
      : process_(process),
        heap_(heap),
        indirect_(indirect),
        workers_(workers),
        verifier_(verifier),
        snapshot_(process) {}

  // Calls `in_stop` just before the snapshot is taken.
  Doubt Mark(Cycle cycle, absl::FunctionRef<void()> in_stop);
  // Also marks all that these blocks reach in the snapshot.
  Doubt MarkFrom(const Vector<uintptr_t>& blocks);
  // Kills the snapshot. Only the destructor waits for it to be gone.
  void End(Doubt doubt);
  // See IndirectMarking::KeepRevivable.
  size_t weakly_kept_bytes() const { return weakly_kept_bytes_; }

 private:
  void RunInSnapshot(Cycle cycle, Channel& channel);
  Doubt ReceiveLiveMaps();

  Process& process_;
  ManagedHeap& heap_;
  IndirectMarking& indirect_;
  WorkerPool& workers_;
  Verifier* const verifier_;
  Snapshot snapshot_;
  size_t weakly_kept_bytes_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_FROZEN_MARKING_H_
