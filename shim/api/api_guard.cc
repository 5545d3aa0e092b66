#include "shim/api/api_guard.h"

#include <cstdlib>

#include "shim/runtime.h"

namespace tidemark {

bool MallocReachesUs() {
  const Runtime& runtime = Runtime::Get();
  if (runtime.is_the_malloc.get()) return true;
  void* probe = Materialize(std::malloc(1));
  const Span* span = runtime.heap.SpanOf(probe);
  const bool reached = span != nullptr && span->grid.IsOnGrid(AddressOf(probe));
  std::free(probe);
  return reached;
}

bool CanServeApi() {
  static constinit Relaxed<bool> reached, warned;
  if (!reached.get() && MallocReachesUs()) reached.set(true);
  if (reached.get()) return true;
  if (!warned.exchange(true)) {
    os::Warn(
        "the API is refused, since this is not the process's malloc: preload the library, "
        "or link the program to it ahead of any other allocator");
  }
  return false;
}

}  // namespace tidemark
