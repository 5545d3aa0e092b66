#ifndef TIDEMARK_CLI_REPORT_STACK_INDEX_H_
#define TIDEMARK_CLI_REPORT_STACK_INDEX_H_

#include <algorithm>
#include <span>

#include "cli/report/position_index.h"
#include "cli/symbols/frame.h"

namespace tidemark::cli {

// All or part of a Stack. It stays valid when the Stack is moved.
using FrameSpan = std::span<const Frame* const>;

// Hashes and compares frames by the places that they name.
struct ByFrameIdentity {
  static uint64_t Hash(FrameSpan frames) {
    uint64_t hash = frames.size();
    for (const Frame* frame : frames) {
      hash = (hash ^ frame->identity) * 0x9e3779b97f4a7c15;
      hash ^= hash >> 32;
    }
    return hash;
  }
  static bool Equal(FrameSpan a, FrameSpan b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](const Frame* x, const Frame* y) { return x->identity == y->identity; });
  }
};

// Finds a position by a sequence of frames, which it does not copy.
using StackIndex = PositionIndex<FrameSpan, ByFrameIdentity>;

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_STACK_INDEX_H_
