#include "allocator/fill_evidence.h"

#include <sys/single_threaded.h>

#include <algorithm>
#include <utility>

#include "base/os.h"
#include "base/word_map.h"

namespace tidemark {

namespace {

constexpr size_t kSampleBytes = 4 * kKiB;

// Both ways use only system calls that glibc makes in such a process, which mincore is not. With
// one thread, memory that is readable stays so. Otherwise the kernel compares four of its words.
bool IsTouched(uintptr_t page, uint64_t random) {
  if (__libc_single_threaded != 0)
    return os::FaultInForReading(Range::Sized(page, kSampleBytes)) &&
           !IsAllZeros(Range::Sized(page, kSampleBytes));
  const auto is_set = [&](uint64_t offset) {
    return os::IsNonzero(page + offset % kSampleBytes / 4 * 4);
  };
  return is_set(0) || is_set(random >> 24) || is_set((random >> 36) | 4) || is_set(random >> 48);
}

}  // namespace

bool FillEvidence::IsFilled(Range memory) {
  constexpr size_t kSamples = 8;
  const size_t stride = memory.size() / kSamples;
  size_t misses = 0;
  for (size_t sample = 0; sample < kSamples && misses < 2; ++sample) {
    const uint64_t random = MixBits(memory.end + sample);
    const uintptr_t page =
        AlignDown(memory.start + sample * stride + random % (stride + 1), kSampleBytes);
    if (!IsTouched(page, random)) ++misses;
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
