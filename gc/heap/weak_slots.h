#ifndef TIDEMARK_GC_HEAP_WEAK_SLOTS_H_
#define TIDEMARK_GC_HEAP_WEAK_SLOTS_H_

#include "absl/functional/function_ref.h"
#include "base/doubt.h"
#include "gc/heap/managed_heap.h"
#include "gc/heap/position_map.h"
#include "gc/heap/sifted_list.h"
#include "host/memory/root_registry.h"

namespace tidemark {

// A *weak slot* is a word of the host's that is zeroed when a certain block, its target, becomes
// unreachable. The host reads it without telling us, so it can only be cleared in the stop that
// ends marking. A *long* one lasts while a finalizer can still reach the target. A slot is
// forgotten once it is cleared, or when the block that it lies in is reclaimed.
class WeakSlots {
 public:
  struct Key {
    uint64_t word() const { return slot | uint64_t{is_long}; }

    uintptr_t slot;  // Aligned to a word.
    bool is_long;
  };

  WeakSlots(ManagedHeap& heap, RootRegistry& registry)
      : heap_(heap), registry_(registry), list_(heap.metadata()), positions_(heap.metadata()) {}

  // These return 0 or an errno. Registering a slot again changes its target, and gives EEXIST. With
  // `exclude`, the slot is no root while it is registered.
  int Register(Key key, uintptr_t target, bool exclude);
  int Move(Key from, uintptr_t to, bool exclude);
  int Unregister(Key key);
  bool empty() const { return list_.empty(); }
  size_t size() const { return list_.size(); }

  // The rest is for the service thread. Sift makes the others quicker.
  Doubt Sift(Cycle cycle);
  // In a stop: clears the short or the long slots whose targets are not live.
  Doubt Clear(Cycle cycle, bool long_ones);
  // Visits the targets that are not live, of the long slots or of all.
  Doubt ForEachDeadTarget(Cycle cycle, bool only_long, absl::FunctionRef<void(uintptr_t)> visit);
  // Call just before the sweep.
  Doubt ForgetThoseInDeadBlocks(Cycle cycle);

  void ForEachLock(LockVisitor visit) { visit(list_.lock()); }

 private:
  struct Entry {
    uintptr_t slot;
    uintptr_t target;
    bool is_long;
    bool is_excluded;
  };

  bool Exclude(uintptr_t slot) {
    return registry_.Add(
               {.range = Range::Sized(slot, kWordBytes), .excluded = true, .is_weak_slot = true}) ==
           0;
  }
  void Remove(size_t position) TIDEMARK_REQUIRES(list_.lock());
  // removes(entry) says whether to forget an entry.
  Doubt SiftAndRemove(Cycle cycle, absl::FunctionRef<bool(const Entry&)> removes);

  ManagedHeap& heap_;
  RootRegistry& registry_;
  SiftedList<Entry> list_;
  PositionMap positions_ TIDEMARK_GUARDED_BY(list_.lock());  // By Key::word.
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_WEAK_SLOTS_H_
