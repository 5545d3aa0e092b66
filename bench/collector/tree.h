#ifndef TIDEMARK_BENCH_COLLECTOR_TREE_H_
#define TIDEMARK_BENCH_COLLECTOR_TREE_H_

#include <cstddef>
#include <cstdint>

#include "bench/collector/heap.h"
#include "bench/support/program.h"

namespace tidemark::bench {

constexpr size_t TreeBytes(int levels) { return ((size_t{1} << levels) - 1) * kPaddedNodeBytes; }

// Values stay far below any heap address, so none passes for a pointer.
inline Node* BuildTree(int levels, uint64_t value) {
  Node* node = Allocated(AllocateNode());
  node->value = value & 0xffff;
  if (levels > 1) {
    node->left = BuildTree(levels - 1, value + 1);
    node->right = BuildTree(levels - 1, value + 2);
  }
  return node;
}

inline uint64_t SumTree(const Node* node) {
  return node->value + (node->left == nullptr ? 0 : SumTree(node->left) + SumTree(node->right));
}

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_COLLECTOR_TREE_H_
