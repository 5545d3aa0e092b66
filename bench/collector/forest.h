#ifndef TIDEMARK_BENCH_COLLECTOR_FOREST_H_
#define TIDEMARK_BENCH_COLLECTOR_FOREST_H_

#include <cstddef>
#include <cstdint>

#include "bench/collector/heap.h"
#include "bench/collector/tree.h"
#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {

// A live set of small trees, joined by a spine into one binary tree. It must stay on a stack, since
// Boehm's collector does not look into malloc blocks.
template <int kLevels>
class Forest {
 public:
  Forest(size_t live_bytes, uint64_t seed, StallMeter& meter)
      : tree_count_(live_bytes / (TreeBytes(kLevels) + kPaddedNodeBytes)),
        random_(seed),
        meter_(meter),
        root_(tree_count_ == 0 ? nullptr : BuildSpine(tree_count_)) {}

  // Builds and reads short-lived trees. One in 32 replaces an old one, so the live size is steady.
  uint64_t Churn(size_t garbage_bytes) {
    uint64_t checksum = 0;
    for (size_t i = 0; i < garbage_bytes / TreeBytes(kLevels); ++i) {
      Node* tree = BuildTree(kLevels, i);
      checksum += SumTree(tree);
      if (i % kStoredOneIn == 0 && tree_count_ != 0) Slot(random_.Below(tree_count_)) = tree;
      meter_.Tick();
    }
    return checksum;
  }

  // Reads the whole live set, which shows whether the collector kept it.
  uint64_t Sum() {
    uint64_t sum = 0;
    for (size_t i = 0; i < tree_count_; ++i) {
      sum += SumTree(Slot(i));
      meter_.Tick();
    }
    return sum;
  }

 private:
  static constexpr size_t kStoredOneIn = 32;

  Node* BuildSpine(size_t trees) {
    if (trees == 1) {
      meter_.Tick();
      return BuildTree(kLevels, random_.Below(1000));
    }
    Node* node = Allocated(AllocateNode());
    node->left = BuildSpine(trees / 2);
    node->right = BuildSpine(trees - trees / 2);
    return node;
  }

  Node*& Slot(size_t index) {
    Node** slot = &root_;
    for (size_t trees = tree_count_; trees > 1;) {
      const size_t on_left = trees / 2;
      if (index < on_left) {
        slot = &(*slot)->left;
        trees = on_left;
      } else {
        slot = &(*slot)->right;
        trees -= on_left;
        index -= on_left;
      }
    }
    return *slot;
  }

  const size_t tree_count_;
  Random random_;
  StallMeter& meter_;
  Node* root_;
};

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_COLLECTOR_FOREST_H_
