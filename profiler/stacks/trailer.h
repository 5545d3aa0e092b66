#ifndef TIDEMARK_PROFILER_STACKS_TRAILER_H_
#define TIDEMARK_PROFILER_STACKS_TRAILER_H_

#include <algorithm>

#include "gc/heap/shape.h"
#include "profiler/stacks/sites.h"

namespace tidemark {

// While stacks are recorded, a block's last four bytes hold its site (21 bits), the generation of
// the process that allocated it (3 bits), and its slack (8 bits): the block's size minus the size
// requested. malloc(100) in a 112-byte block has a slack of 12. A slack of 255 or more is stored in
// the four bytes before the trailer.
struct Trailer {
  static constexpr size_t kBytes = Shape::kTrailerBytes;
  static constexpr int kSlackBits = 8, kSiteShift = 32 - kSiteBits;
  static constexpr uint32_t kLargeSlack = (1U << kSlackBits) - 1;
  static constexpr uint32_t kGenerations = 1U << (kSiteShift - kSlackBits);

  static void Write(Range block, const Sites& sites, SiteId site, size_t bytes) {
    const auto slack = static_cast<uint32_t>(block.size() - bytes);
    if (slack >= kLargeSlack) [[unlikely]] {
      At<uint32_t>(block.end)[-2] = slack;
    }
    At<uint32_t>(block.end)[-1] = site << kSiteShift |
                                  sites.generation() % kGenerations << kSlackBits |
                                  std::min(slack, kLargeSlack);
  }

  // The host may have overrun its block and damaged the trailer, so the numbers are range-checked.
  static Trailer Decode(uint64_t last_word, size_t block_bytes, const Sites& sites) {
    const auto packed = static_cast<uint32_t>(last_word >> 32);
    const SiteId site = packed >> kSiteShift;
    const size_t slack = (packed & kLargeSlack) == kLargeSlack ? static_cast<uint32_t>(last_word)
                                                               : packed & kLargeSlack;
    return {site < sites.size() ? site : kUnknownSite,
            block_bytes - std::clamp(slack, kBytes, block_bytes), packed != 0,
            ((packed >> kSlackBits) - sites.generation()) % kGenerations != 0};
  }

  static Trailer Read(Range block, const Sites& sites) {
    return Decode(At<const uint64_t>(block.end)[-1], block.size(), sites);
  }

  SiteId site;
  size_t bytes;
  bool written;
  bool inherited;  // It was allocated before this process was forked.
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_TRAILER_H_
