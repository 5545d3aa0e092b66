#include <cstddef>
#include <cstdint>

#include "bench/collector/heap.h"
#include "bench/collector/tidemark_stats.h"
#include "bench/support/program.h"
#include "tidemark.h"

namespace tidemark::bench {
namespace {

tidemark_region* region = nullptr;
const tidemark_layout* node_layout = nullptr;  // Null if nodes are conservative.

}  // namespace

void StartHeap(NodeScanning scanning) {
  region = Allocated(tidemark_region_register("bench", 0, 0));
  if (scanning == NodeScanning::kPrecise) {
    const size_t offsets[] = {offsetof(Node, left), offsetof(Node, right)};
    node_layout = Allocated(tidemark_layout_register("node", sizeof(Node), offsets, 2));
  }
}

void AttachThread() {}

void DetachThread() {}

Node* AllocateNode() {
  return static_cast<Node*>(node_layout == nullptr ? tidemark_alloc(region, sizeof(Node))
                                                   : tidemark_alloc_typed(region, node_layout, 1));
}

void* Allocate(size_t size) { return tidemark_alloc(region, size); }

void CollectFully() {
  if (tidemark_collect() != 0) Fail("tidemark_collect failed");
}

void PrintHeapMetrics() {
  const tidemark_stats stats = CurrentStats();
  PrintMetric("young_cycles", stats.young_cycles);
  PrintMetric("full_cycles", stats.full_cycles);
  PrintMetric("cancelled_cycles", stats.cancelled_cycles);
  PrintMetric("pause_max_ms", static_cast<double>(stats.pause_max_us) / 1e3);
  PrintMetric("metadata_mib", static_cast<double>(stats.metadata_bytes) / kMiB);
}

}  // namespace tidemark::bench
