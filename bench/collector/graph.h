#ifndef TIDEMARK_BENCH_COLLECTOR_GRAPH_H_
#define TIDEMARK_BENCH_COLLECTOR_GRAPH_H_

#include <cstddef>
#include <cstdint>

#include "bench/collector/heap.h"
#include "bench/collector/tree.h"
#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {

// A live set with random edges, and stores all over it: the worst case for write tracking. Like a
// Forest, it must stay on a stack.
class Graph {
 public:
  Graph(size_t live_bytes, uint64_t seed, StallMeter& meter)
      : count_(1 + live_bytes / kBytesPerVertex), random_(seed), meter_(meter) {
    vertices_ = static_cast<Vertex**>(Allocated(Allocate(count_ * sizeof(void*))));
    for (size_t i = 0; i < count_; ++i) {
      vertices_[i] = static_cast<Vertex*>(Allocated(Allocate(sizeof(Vertex))));
      vertices_[i]->payload = BuildTree(kPayloadLevels, i);
      TickSometimes(i);
    }
    for (size_t i = 0; i < count_; ++i) {
      for (Vertex*& edge : vertices_[i]->edges) edge = RandomVertex();
      TickSometimes(i);
    }
  }

  // Walks the edges. Each vertex on the way gets a new payload and one new edge.
  uint64_t Churn(size_t garbage_bytes) {
    uint64_t checksum = 0;
    Vertex* vertex = RandomVertex();
    for (size_t step = 0; step < garbage_bytes / TreeBytes(kPayloadLevels); ++step) {
      checksum += SumTree(vertex->payload);
      vertex->payload = BuildTree(kPayloadLevels, step);
      vertex->edges[random_.Below(kEdges)] = RandomVertex();
      vertex = vertex->edges[random_.Below(kEdges)];
      TickSometimes(step);
    }
    return checksum;
  }

  uint64_t Sum() {
    uint64_t sum = 0;
    for (size_t i = 0; i < count_; ++i) {
      sum += SumTree(vertices_[i]->payload);
      TickSometimes(i);
    }
    return sum;
  }

 private:
  static constexpr size_t kEdges = 4;
  static constexpr int kPayloadLevels = 2;
  static constexpr size_t kPaddedVertexBytes = 48;
  static constexpr size_t kBytesPerVertex =
      sizeof(void*) + kPaddedVertexBytes + TreeBytes(kPayloadLevels);

  struct Vertex {
    Vertex* edges[kEdges];
    Node* payload;
  };

  Vertex* RandomVertex() { return vertices_[random_.Below(count_)]; }

  void TickSometimes(size_t step) {
    if (step % 32 == 0) meter_.Tick();
  }

  const size_t count_;
  Random random_;
  StallMeter& meter_;
  Vertex** vertices_;
};

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_COLLECTOR_GRAPH_H_
