#ifndef TIDEMARK_PROFILER_STACKS_TRAILER_H_
#define TIDEMARK_PROFILER_STACKS_TRAILER_H_

#include <algorithm>

#include "gc/heap/shape.h"
#include "profiler/stacks/sites.h"

namespace tidemark {

// While stacks are recorded, a block's last four bytes hold its site (21 bits), a Stamp (5 bits),
// and its slack (6 bits): the block's size minus the size requested. malloc(100) in a 112-byte
// block has a slack of 12. A slack of 63 or more is stored in the four bytes before the trailer.
struct Trailer {
  static constexpr size_t kBytes = Shape::kTrailerBytes;
  static constexpr int kSlackBits = 6, kSiteShift = 32 - kSiteBits;
  static constexpr uint32_t kLargeSlack = (1U << kSlackBits) - 1;
  static_assert(kSlackBits + Stamp::kBits == kSiteShift);

  static void Write(Range block, const Sites& sites, SiteId site, size_t bytes) {
    const auto slack = static_cast<uint32_t>(block.size() - bytes);
    if (slack >= kLargeSlack) [[unlikely]] {
      At<uint32_t>(block.end)[-2] = slack;
    }
    At<uint32_t>(block.end)[-1] = site << kSiteShift | uint32_t{sites.stamp().bits} << kSlackBits |
                                  std::min(slack, kLargeSlack);
  }

  // The host may have overrun its block and damaged the trailer, so the numbers are range-checked.
  static Trailer Decode(uint64_t last_word, size_t block_bytes, const Sites& sites) {
    const auto packed = static_cast<uint32_t>(last_word >> 32);
    const SiteId site = packed >> kSiteShift;
    const size_t slack = (packed & kLargeSlack) == kLargeSlack ? static_cast<uint32_t>(last_word)
                                                               : packed & kLargeSlack;
    const Stamp stamp{static_cast<uint8_t>((packed >> kSlackBits) % BitAt(Stamp::kBits))},
        now = sites.stamp();
    return {site < sites.size() ? site : kUnknownSite,
            block_bytes - std::clamp(slack, kBytes, block_bytes),
            packed != 0,
            stamp.generation() != now.generation(),
            stamp.survey() != 0 && stamp.survey() == now.survey(),
            static_cast<uint8_t>(stamp.survey())};
  }

  static Trailer Read(Range block, const Sites& sites) {
    return Decode(At<const uint64_t>(block.end)[-1], block.size(), sites);
  }

  SiteId site;
  size_t bytes;
  bool written;
  bool inherited;  // It was allocated before this process was forked.
  bool is_new;  // It was allocated during the survey that is under way, or during the third before
                // it.
  uint8_t survey;  // Of its Stamp.
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_TRAILER_H_
