#ifndef TIDEMARK_GC_MARKING_WRITTEN_CARDS_H_
#define TIDEMARK_GC_MARKING_WRITTEN_CARDS_H_

#include "base/doubt.h"
#include "base/vector.h"
#include "gc/heap/managed_heap.h"
#include "gc/marking/marker.h"
#include "gc/marking/remembered_set.h"
#include "host/memory/write_tracker.h"
#include "host/process.h"
#include "host/threads/worker_pool.h"

namespace tidemark {

// Asks the kernel which cards were written, and turns those and the remembered cards into marking
// work.
class WrittenCards {
 public:
  // What to track from now on. Memory that is not armed shows as written again next time.
  enum class Arm : uint8_t {
    kWhatIsLive,  // Roots, and spans with a live block. The rest is about to be reused.
    kEverything,  // Before tracing a heap that will mostly survive, so as to scan it only once.
  };

  WrittenCards(Process& process, ManagedHeap& heap, WriteTracker& tracker, Cards& cards,
               WorkerPool& workers)
      : process_(process),
        heap_(heap),
        tracker_(tracker),
        cards_(cards),
        workers_(workers),
        written_(heap.metadata()),
        untracked_(heap.metadata()) {}

  // Adds the written cards to Cards::pending, and arms them as `arm` says. Roots::ListRanges must
  // have run, and no marking work may be outstanding.
  Doubt Collect(Cycle cycle, Arm arm);
  // Like Collect, but in a stop. It arms nothing, so the workers can walk page tables in parallel.
  // If the survey `is_stale`, it adds the roots that have been mapped since.
  Doubt CollectInStop(Cycle cycle, bool is_stale);
  // Asks about every root's mapping, which finds any that belongs to the host's own userfaultfd.
  Doubt CheckOwners() { return CollectFromRoots(/*arm=*/false, /*only_changed=*/false); }
  void HandPendingTo(Marker& marker);
  // Roots that are not tracked: shared memory, and parts of cards at the ends of ranges.
  void HandUntrackedTo(Marker& marker) const;
  // Whether marking left a card unread because it is PROT_NONE. Call in a stop, after marking.
  bool AnyPendingIsProtected();

 private:
  Doubt CollectFromRoots(bool arm, bool only_changed);
  Doubt ListChangedRoots(bool untracked);
  Doubt JoinChangedRoots();
  Doubt AddChangedRoots();
  Doubt CollectFromHeap(const Mapping& mapping, Cycle cycle, Arm arm);
  Doubt ListHeap(Range range, Cycle cycle);
  void AddWritten(const ManagedSpan& span, Range part, Cycle cycle);
  Range TrackedPart(const RootRange& root) const;

  Process& process_;
  ManagedHeap& heap_;
  WriteTracker& tracker_;
  Cards& cards_;
  WorkerPool& workers_;
  Vector<Range> written_;
  Vector<Range> untracked_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_WRITTEN_CARDS_H_
