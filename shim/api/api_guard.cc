#include "shim/api/api_guard.h"

#include <cstdlib>

#include "shim/runtime.h"

namespace tidemark {

bool MallocReachesUs() {
  static constinit Relaxed<bool> reached;
  const Runtime& runtime = Runtime::Get();
  if (runtime.is_the_malloc.get() || reached.get()) return true;
  // Another malloc ahead of ours is fine if it forwards to ours.
  void* probe = Materialize(std::malloc(1));
  const Span* span = runtime.heap.SpanOf(probe);
  reached.set(span != nullptr && span->grid.IsOnGrid(AddressOf(probe)));
  std::free(probe);
  return reached.get();
}

bool CanServeApi() {
  static constinit Relaxed<bool> warned;
  if (MallocReachesUs()) return true;
  if (!warned.exchange(true)) {
    os::Warn(
        "the API is refused, since this is not the process's malloc: preload the library, "
        "or link the program to it ahead of any other allocator");
  }
  return false;
}

}  // namespace tidemark
