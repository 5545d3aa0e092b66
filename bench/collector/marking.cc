// Times full cycles over a heap with no garbage in it, which leaves little but marking.
#include <cstring>

#include "bench/collector/forest.h"
#include "bench/collector/heap.h"
#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {
namespace {

constexpr char kUsage[] = "usage: marking tree|graph|array MIB";
constexpr size_t kCycles = 3;

void TimeCycles(size_t live_bytes) {
  CollectFully();  // Ends whatever cycle the building started.
  const double start_ms = NowMs();
  for (size_t i = 0; i < kCycles; ++i) CollectFully();
  const double cycle_s = (NowMs() - start_ms) / 1e3 / kCycles;
  PrintMetric("mib_per_s", static_cast<double>(live_bytes) / kMiB / cycle_s);
}

// A managed array of new nodes, in an order that has nothing to do with their addresses.
Node** ShuffledNodes(size_t count, Random& random) {
  auto** nodes = static_cast<Node**>(Allocated(Allocate(count * sizeof(void*))));
  for (size_t i = 0; i < count; ++i) {
    const size_t other = random.Below(i + 1);
    nodes[i] = nodes[other];
    nodes[other] = Allocated(AllocateNode());
    nodes[other]->value = i & 0xffff;
  }
  return nodes;
}

uint64_t MarkTree(size_t live_bytes) {
  StallMeter meter;
  Forest<10> forest(live_bytes, 1, meter);
  TimeCycles(live_bytes);
  return forest.Sum();
}

// Left edges make one ring, so every node is reachable. Right edges go anywhere.
uint64_t MarkGraph(size_t live_bytes) {
  Random random(1);
  const size_t count = live_bytes / kPaddedNodeBytes;
  Node** nodes = ShuffledNodes(count, random);
  for (size_t i = 0; i < count; ++i) {
    nodes[i]->left = nodes[(i + 1) % count];
    nodes[i]->right = nodes[random.Below(count)];
  }
  const Node* node = nodes[0];
  // A stale pointer to the array must not give the marker a short cut.
  Escape(std::memset(nodes, 0, count * sizeof(void*)));
  TimeCycles(live_bytes);
  uint64_t sum = 0;
  for (size_t i = 0; i < count / 16; ++i, node = node->left) sum += node->right->value;
  return sum;
}

uint64_t MarkArray(size_t live_bytes) {
  Random random(1);
  const size_t count = live_bytes / (kPaddedNodeBytes + sizeof(void*));
  Node** nodes = ShuffledNodes(count, random);
  TimeCycles(live_bytes);
  uint64_t sum = 0;
  for (size_t i = 0; i < count; ++i) sum += nodes[i]->value;
  return sum;
}

void Run(const char* shape, size_t mib) {
  uint64_t (*mark)(size_t) = nullptr;
  if (std::strcmp(shape, "tree") == 0) mark = MarkTree;
  if (std::strcmp(shape, "graph") == 0) mark = MarkGraph;
  if (std::strcmp(shape, "array") == 0) mark = MarkArray;
  if (mark == nullptr) Fail(kUsage);
  StartHeap(NodeScanning::kConservative);
  PrintChecksum(mark(mib * kMiB));
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  const size_t mib = bench::NumberArgument(argc - 1, argv + 1, bench::kUsage);
  bench::Run(argv[1], mib);
}
