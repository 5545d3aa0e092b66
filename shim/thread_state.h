#ifndef TIDEMARK_SHIM_THREAD_STATE_H_
#define TIDEMARK_SHIM_THREAD_STATE_H_

#include "allocator/thread_heap.h"
#include "gc/mutator.h"
#include "gc/region.h"
#include "profiler/stacks.h"

namespace tidemark {

inline constinit ThreadHeap no_thread_heap;

// What a thread has borrowed from the runtime. Each part is taken when first needed, and all go
// back when the thread ends.
struct ThreadState {
  // These return null if memory is exhausted.
  ThreadHeap* Heap() { return heap != &no_thread_heap ? heap : AcquireHeap(); }
  Mutator* ManagedMutator() { return mutator != nullptr ? mutator : AcquireMutator(); }
  StackGuesses* Guesses() { return guesses != nullptr ? guesses : AcquireGuesses(); }

  // `entered` may be null. The caller has counted this thread in it.
  void SetRegion(Region* entered);
  // Has glibc tell us of the thread's end.
  void Watch();
  // Destructors that run after ours borrow for one call at a time.
  void ReturnIfEnded() {
    if (ended) [[unlikely]] {
      ReturnAll();
    }
  }

  // `heap`, unless blocks need more than a free list: then malloc's fast path finds nothing.
  ThreadHeap* fast_heap = &no_thread_heap;
  ThreadHeap* heap = &no_thread_heap;
  Mutator* mutator = nullptr;
  Region* region = nullptr;
  StackGuesses* guesses = nullptr;
  bool watched = false;
  bool ended = false;
  bool is_main = false;

 private:
  ThreadHeap* AcquireHeap();
  Mutator* AcquireMutator();
  StackGuesses* AcquireGuesses();
  void ReturnAll();
  static void OnEnd(void*);
};

inline constinit thread_local ThreadState this_thread;

// For calls into libc that allocate on our behalf, which must not wait for a cycle.
class OutsideRegion {
 public:
  OutsideRegion() { this_thread.SetRegion(nullptr); }
  ~OutsideRegion() { this_thread.SetRegion(entered_); }

 private:
  Region* const entered_ = this_thread.region;
};

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_THREAD_STATE_H_
