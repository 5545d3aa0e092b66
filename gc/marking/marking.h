#ifndef TIDEMARK_GC_MARKING_MARKING_H_
#define TIDEMARK_GC_MARKING_MARKING_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "gc/marking/marker.h"
#include "host/threads/worker_pool.h"

namespace tidemark {

// Runs marking in parallel. It owns a Marker for each worker thread, and spare ones that host
// threads borrow when they must help.
class Marking {
 public:
  Marking(ManagedHeap& heap, Heap& malloc_heap, const ProcFiles& proc, WorkerPool& workers)
      : context_{heap, malloc_heap, proc}, workers_(workers) {}

  // `cards` and `verifier` may be null.
  Doubt Begin(Cycle cycle, Cards* cards, Verifier* verifier);

  // Gathers work for the next Drain.
  Marker& first_marker() { return *own_markers_[0]; }

  // Marks until no work is left. False if the deadline came first; the next call then goes on.
  bool Drain(size_t workers, int64_t deadline = kNever) {
    return Drain(workers, deadline, /*prefaults=*/false);
  }
  // The same while the host runs. The service thread takes breaks to keep the Prefaulter going.
  void DrainBesideHost(size_t workers) { Drain(workers, kNever, /*prefaults=*/true); }
  // Visits and forgets MarkContext::for_client, while no work is outstanding. False if it was
  // empty.
  bool TakeBlocksForClient(absl::FunctionRef<void(ManagedBlock)> visit);
  // Drops all work.
  void Cancel(Doubt doubt);

  Doubt doubt() const { return context_.doubt.get(); }
  Cycle cycle() const { return context_.cycle; }
  const ManagedHeap& heap() const { return context_.heap; }
  size_t root_bytes() const { return context_.root_bytes.get(); }
  // Whether a card has been left unread since the last call.
  bool TakeSkippedCards() { return context_.has_skipped_cards.exchange(false); }

  // Marks on the calling host thread, at any time. False if there was no work that it could do.
  bool Help(int64_t deadline);

 private:
  bool Drain(size_t workers, int64_t deadline, bool prefaults);
  void Work(Marker& marker, int64_t deadline);

  MarkContext context_;
  WorkerPool& workers_;
  std::array<Marker*, WorkerPool::kMaxWorkers> own_markers_{};
  // Null while lent. Sequentially consistent: a borrower must not race with the previous borrower's
  // writes to the marker.
  std::array<std::atomic<Marker*>, WorkerPool::kMaxWorkers> spare_markers_{};
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_MARKING_H_
