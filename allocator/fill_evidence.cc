#include "allocator/fill_evidence.h"

#include <algorithm>
#include <utility>

#include "base/os.h"
#include "base/word_map.h"

namespace tidemark {

bool FillEvidence::IsFilled(Range memory) {
  constexpr size_t kSamples = 8, kPageBytes = 4 * kKiB;
  const size_t stride = memory.size() / kSamples;
  size_t misses = 0;
  for (size_t sample = 0; sample < kSamples && misses < 2; ++sample) {
    const uint64_t random = MixBits(memory.end + sample);
    const uintptr_t page =
        AlignDown(memory.start + sample * stride + random % (stride + 1), kPageBytes);
    const auto is_set = [&](uint64_t offset) {
      return os::IsNonzero(page + offset % kPageBytes / 4 * 4);
    };
    if (!is_set(0) && !is_set(random >> 24) && !is_set((random >> 36) | 4) && !is_set(random >> 48))
      ++misses;
  }
  return misses < 2;
}

size_t FillEvidence::BetOn(Range block) {
  Settle();
  watched_ = block;
  // A much larger block is likely to serve another purpose.
  return block.size() / 8 > last_filled_bytes_ ? 0 : std::min(block.size(), 2 * credit_bytes_);
}

void FillEvidence::Settle() {
  const Range block = std::exchange(watched_, {});
  if (block.empty()) return;
  const bool filled = IsFilled(block);
  last_filled_bytes_ = filled ? std::max(block.size(), last_filled_bytes_ / 2) : 0;
  credit_bytes_ = filled ? std::min(credit_bytes_ + block.size(), 4 * last_filled_bytes_) : 0;
}

}  // namespace tidemark
