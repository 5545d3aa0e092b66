#define GC_THREADS
#include <gc/gc.h>

#include "bench/collector/heap.h"
#include "bench/support/program.h"

namespace tidemark::bench {

// Nodes are always conservative here, since GC_malloc is Boehm's usual, thread-local path.
void StartHeap(NodeScanning /*scanning*/) {
  GC_INIT();
  GC_allow_register_threads();  // Also starts the parallel markers.
}

void AttachThread() {
  GC_stack_base base{};
  if (GC_get_stack_base(&base) != GC_SUCCESS) Fail("cannot find the thread's stack");
  GC_register_my_thread(&base);
}

void DetachThread() { GC_unregister_my_thread(); }

Node* AllocateNode() { return static_cast<Node*>(GC_malloc(sizeof(Node))); }

void* Allocate(size_t size) { return GC_malloc(size); }

void CollectFully() { GC_gcollect(); }

void PrintHeapMetrics() { PrintMetric("full_cycles", GC_get_gc_no()); }

}  // namespace tidemark::bench
