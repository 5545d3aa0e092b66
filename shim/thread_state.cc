#include "shim/thread_state.h"

#include <pthread.h>

#include "gc/host_thread.h"
#include "shim/runtime.h"
#include "shim/services.h"

namespace tidemark {

void ThreadState::SetRegion(Region* entered) {
  region = entered;
  fast_heap = region == nullptr && Runtime::Existing().stacks == nullptr ? heap : &no_thread_heap;
}

void ThreadState::Watch() {
  static constinit pthread_key_t key = 0;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  static constinit bool has_key = false;
  if (std::exchange(watched, true)) return;
  pthread_once(&once, [] { has_key = pthread_key_create(&key, OnEnd) == 0; });
  if (has_key) pthread_setspecific(key, this);
}

ThreadHeap* ThreadState::AcquireHeap() {
  ThreadHeap* acquired = Runtime::Get().heap.AcquireThreadHeap();
  if (acquired == nullptr) return nullptr;
  heap = acquired;
  SetRegion(region);
  Watch();  // Last, as it may allocate.
  return acquired;
}

Mutator* ThreadState::AcquireMutator() {
  mutator = Runtime::Existing().collector.load()->heap().AcquireMutator();
  Watch();
  return mutator;
}

StackGuesses* ThreadState::AcquireGuesses() {
  guesses = Runtime::Existing().stacks->AcquireGuesses();
  Watch();
  return guesses;
}

void ThreadState::ReturnAll() {
  Runtime& runtime = Runtime::Existing();
  fast_heap = &no_thread_heap;
  if (heap != &no_thread_heap)
    runtime.heap.ReleaseThreadHeap(*std::exchange(heap, &no_thread_heap));
  if (mutator != nullptr)
    runtime.collector.load()->heap().ReleaseMutator(*std::exchange(mutator, nullptr));
  if (guesses != nullptr) runtime.stacks->ReleaseGuesses(*std::exchange(guesses, nullptr));
}

void ThreadState::OnEnd(void*) {
  ThreadState& self = this_thread;
  if (self.region != nullptr) std::exchange(self.region, nullptr)->Leave();
  if (self.is_main) services::OnMainThreadEnd();
  self.ended = true;
  self.ReturnAll();
  if (Runtime::Existing().collector != nullptr) this_host_thread.WipeDeadStack();
}

}  // namespace tidemark
