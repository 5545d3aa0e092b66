#ifndef TIDEMARK_GC_MARKING_INDIRECT_MARKING_H_
#define TIDEMARK_GC_MARKING_INDIRECT_MARKING_H_

#include <span>

#include "gc/heap/attachment.h"
#include "gc/heap/weak_slots.h"
#include "gc/marking/client.h"
#include "gc/marking/marking.h"

namespace tidemark {

using Ephemerons = SiftedList<const Attachment*>;

// Marks the blocks that are alive although no pointer in memory need lead to them: those that a
// Client names, and the values of ephemerons whose keys are live. Each may lead to more of the
// others, so it goes in rounds. Failures become the doubt of the `marking` that is passed in.
class IndirectMarking {
 public:
  IndirectMarking(ManagedHeap& heap, const Roots& roots, Ephemerons& ephemerons,
                  WeakSlots& weak_slots)
      : heap_(heap),
        ephemerons_(ephemerons),
        weak_slots_(weak_slots),
        named_(heap.window(), roots, heap.metadata()) {}

  // `client` may be null.
  void Begin(Client* client) {
    client_ = client;
    named_.addresses().Reset();
    marked_names_ = 0;
  }

  // While the host runs: does all that need not wait for the stop.
  void Prepare(Marking& marking, size_t workers);
  // In the stop that ends marking or takes the snapshot.
  void AskForRoots();
  // Later in that stop, or in the snapshot, once all else is marked. The `budget` does not count
  // the time that the client takes for the blocks that are live by then. False if it runs out.
  bool Finish(Marking& marking, int64_t budget = kNever);
  // In a snapshot, after Finish: like Marking::Drain.
  bool Drain(Marking& marking, int64_t deadline = kNever);
  // In a snapshot, after Finish. The host may have read any weak slot since, and a client may have
  // revived any block whose finalizer was not due. So this marks those too. Returns the bytes that
  // only they keep.
  size_t KeepRevivable(Marking& marking);
  // Like Marking::Drain, for blocks that the host cannot reach. Ephemerons are cleared by then.
  bool DrainForClient(Marking& marking, size_t workers, int64_t deadline = kNever);

  void ForEachNamedIn(ManagedBlock block, absl::FunctionRef<void(uintptr_t)> visit);

  // What the client has named since AskForRoots.
  std::span<const uintptr_t> named() { return named_.addresses(); }

 private:
  void MarkNamed(Marking& marking);
  bool MarkValues(Marking& marking, size_t round);

  ManagedHeap& heap_;
  Ephemerons& ephemerons_;
  WeakSlots& weak_slots_;
  Client* client_ = nullptr;
  NamedPointers named_;
  size_t marked_names_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_INDIRECT_MARKING_H_
