#include "shim/thread_state.h"

#include <pthread.h>

#include <cerrno>

#include "host/threads/host_thread.h"
#include "shim/runtime.h"

namespace tidemark {

void ThreadState::SetHeap(ThreadHeap* replacement) {
  const Runtime& runtime = Runtime::Existing();
  heap = replacement;
  fast_heap = region == nullptr && diverted_to == nullptr && runtime.stacks == nullptr
                  ? heap
                  : &no_thread_heap;
  heap_for_new = runtime.is_the_malloc.get() ? fast_heap : &no_thread_heap;
  heap_for_delete = runtime.is_the_malloc.get() ? heap : &no_thread_heap;
}

void ThreadState::SetRegion(Region* entered) {
  region = entered;
  SetHeap(heap);
}

void ThreadState::Divert(Allocator allocator) {
  diverted_to = allocator;
  SetHeap(heap);
}

void ThreadState::Prepare() {
  prepared_for_stops = true;
  if (ended) return;
  const int host_errno = errno;
  const OutsideRegion outside;
  this_host_thread.LearnStack();
  ProvideSignalStack();
  errno = host_errno;
}

void ThreadState::ProvideSignalStack() {
  if (ended || !SignalStack::enabled() || !this_host_thread.signal_stack.own().empty()) return;
  this_host_thread.signal_stack.Provide();
  Watch();
}

void ThreadState::Watch() {
  static constinit pthread_key_t key = 0;
  static constinit Once once;
  static constinit bool has_key = false;
  if (std::exchange(watched, true)) return;
  once.Do([] { has_key = pthread_key_create(&key, OnEnd) == 0; });
  if (has_key) pthread_setspecific(key, this);
}

ThreadHeap* ThreadState::AcquireHeap() {
  ThreadHeap* acquired = Runtime::Get().heap.AcquireThreadHeap();
  if (acquired == nullptr) return nullptr;
  SetHeap(acquired);
  // These may call malloc, so the heap must be set first.
  Watch();
  ProvideSignalStack();
  return acquired;
}

Mutator* ThreadState::AcquireMutator() {
  mutator = Runtime::Existing().collector.load()->heap().AcquireMutator();
  Watch();
  return mutator;
}

TraceCache* ThreadState::AcquireTraces() {
  traces = Runtime::Existing().stacks->AcquireCache();
  Watch();
  return traces;
}

void ThreadState::ReturnAll() {
  Runtime& runtime = Runtime::Existing();
  ThreadHeap* const borrowed = heap;
  SetHeap(&no_thread_heap);
  if (borrowed != &no_thread_heap) runtime.heap.ReleaseThreadHeap(*borrowed);
  if (mutator != nullptr)
    runtime.collector.load()->heap().ReleaseMutator(*std::exchange(mutator, nullptr));
  if (traces != nullptr) runtime.stacks->ReleaseCache(*std::exchange(traces, nullptr));
}

void ThreadState::OnEnd(void*) {
  ThreadState& self = this_thread;
  if (self.region != nullptr) std::exchange(self.region, nullptr)->Leave();
  self.ended = true;
  self.ReturnAll();
  this_host_thread.signal_stack.Withdraw();
  if (self.stack_is_supplied || this_host_thread.stack.empty()) return;
  // glibc will give the stack, and the thread-local storage in it, to another thread.
  Runtime::Existing().registry.OnUnmapped(this_host_thread.stack);
  if (Runtime::Existing().service_thread != nullptr)
    this_host_thread.WipeDeadStack(kKeptStackBytes);
}

OnSpareHeap::~OnSpareHeap() {
  ThreadHeap* const spare = this_thread.heap;
  this_thread.SetHeap(own_);
  if (spare != &no_thread_heap) Runtime::Existing().heap.ReleaseThreadHeap(*spare);
}

}  // namespace tidemark
