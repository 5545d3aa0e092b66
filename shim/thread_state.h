#ifndef TIDEMARK_SHIM_THREAD_STATE_H_
#define TIDEMARK_SHIM_THREAD_STATE_H_

#include "allocator/thread_heap.h"
#include "gc/heap/mutator.h"
#include "gc/heap/region.h"
#include "host/threads/signal_stack.h"
#include "profiler/stacks/stacks.h"

namespace tidemark {

// An always empty heap that stands in for null, so that the fast paths need no null check.
inline constinit ThreadHeap no_thread_heap;

// A thread's allocation state: its heap, its current region, and what else it has borrowed from the
// Runtime. Each part is acquired when first needed, and returned when the thread ends.
struct ThreadState {
  using Allocator = void* (*)(size_t bytes, size_t alignment);

  // These return null if memory is exhausted.
  ThreadHeap* Heap() { return heap != &no_thread_heap ? heap : AcquireHeap(); }
  Mutator* ManagedMutator() { return mutator != nullptr ? mutator : AcquireMutator(); }
  TraceCache* Traces() { return traces != nullptr ? traces : AcquireTraces(); }

  void SetHeap(ThreadHeap* replacement);
  // `entered` may be null. The caller must already have called its Enter().
  void SetRegion(Region* entered);
  // Redirects this thread's malloc to `allocator`, which must return zeroed blocks. Null undoes it.
  void Divert(Allocator allocator);
  // Records the thread's stack bounds and gives it a signal stack, if this process may have stops.
  // It allocates, so malloc must not call it.
  void PrepareForStops() {
    if (!prepared_for_stops && SignalStack::enabled()) [[unlikely]] {
      Prepare();
    }
  }
  // The part of PrepareForStops that malloc may call.
  void ProvideSignalStack();
  // Registers a thread-specific destructor, so that OnEnd runs when the thread ends.
  void Watch();
  // Thread destructors that run after ours may still allocate. Nothing would return what they
  // borrow, so it is returned after each call.
  void ReturnIfEnded() {
    if (ended) [[unlikely]] {
      ReturnAll();
    }
  }

  // Equals `heap`, or no_thread_heap to force malloc's slow path: in a region, while diverted, or
  // while stacks are recorded.
  ThreadHeap* fast_heap = &no_thread_heap;
  ThreadHeap* heap = &no_thread_heap;
  // Equal to `fast_heap` and `heap`, or no_thread_heap if new and delete must call another malloc.
  ThreadHeap* heap_for_new = &no_thread_heap;
  ThreadHeap* heap_for_delete = &no_thread_heap;
  Mutator* mutator = nullptr;
  Region* region = nullptr;
  TraceCache* traces = nullptr;
  Allocator diverted_to = nullptr;
  uintptr_t last_array_new = 0;  // The return address of the latest call of operator new[].
  int ignores_leaks = 0;         // How many calls of __lsan_disable are in force.
  bool watched = false;
  bool prepared_for_stops = false;
  bool stack_is_supplied = false;  // The host allocated the stack, not glibc.
  bool ended = false;
  bool is_main = false;
  // This thread has forked the process, and allocated nothing in the child. Set only there.
  bool is_idle_since_fork = false;

 private:
  ThreadHeap* AcquireHeap();
  Mutator* AcquireMutator();
  TraceCache* AcquireTraces();
  void Prepare();
  void ReturnAll();
  static void OnEnd(void*);
};

inline constinit thread_local ThreadState this_thread;

// Leaves the thread's region for a scope. Use it around libc calls that allocate on our behalf,
// since allocating in a region may wait for a cycle.
class OutsideRegion {
 public:
  OutsideRegion() { this_thread.SetRegion(nullptr); }
  ~OutsideRegion() { this_thread.SetRegion(entered_); }

 private:
  Region* const entered_ = this_thread.region;
};

// Switches the thread to another heap for a scope. Use it around libc calls that allocate while the
// thread's own heap may be inconsistent, as when a signal handler has interrupted malloc.
class OnSpareHeap {
 public:
  OnSpareHeap() { this_thread.SetHeap(&no_thread_heap); }
  ~OnSpareHeap();

 private:
  ThreadHeap* const own_ = this_thread.heap;
};

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_THREAD_STATE_H_
