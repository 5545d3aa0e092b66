// The collected heap as the loads see it. Each collector implements it in one file, so the loads
// are the same object code under both.
#ifndef TIDEMARK_BENCH_COLLECTOR_HEAP_H_
#define TIDEMARK_BENCH_COLLECTOR_HEAP_H_

#include <cstddef>
#include <cstdint>

namespace tidemark::bench {

struct Node {
  Node* left;
  Node* right;
  uint64_t value;
};

// Both collectors pad a node to this. Live and garbage sizes are counted in padded bytes.
inline constexpr size_t kPaddedNodeBytes = 32;

enum class NodeScanning { kConservative, kPrecise };

void StartHeap(NodeScanning scanning);

// Bracket the life of every thread but the main one.
void AttachThread();
void DetachThread();

// Both give zeroed memory, or null.
Node* AllocateNode();
void* Allocate(size_t size);

void CollectFully();
void PrintHeapMetrics();

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_COLLECTOR_HEAP_H_
