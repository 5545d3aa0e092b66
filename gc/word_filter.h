#ifndef TIDEMARK_GC_WORD_FILTER_H_
#define TIDEMARK_GC_WORD_FILTER_H_

// Finds the words that may point into a range, with vector instructions where there are any.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "allocator/arch.h"
#include "allocator/bits.h"
#include "allocator/geometry.h"

namespace tidemark {

// Programs keep tags in the top 16 bits.
inline constexpr uintptr_t kAddressMask = (uintptr_t{1} << 48) - 1;

// What a word stands for if it is a register in a jmp_buf.
inline uintptr_t Unscramble(uintptr_t word, uintptr_t guard) {
  return std::rotr(word, arch::kJumpBufferRotation) ^ guard;
}

// The one deliberate race: markers read words that the host is writing. A value that is stale does
// no harm, since the kernel notes the write and the word is read again.
[[gnu::no_sanitize_thread]] inline uintptr_t LoadHostWord(const void* words, size_t index) {
  using Unaligned [[gnu::aligned(1)]] = uintptr_t;
  return static_cast<const volatile Unaligned*>(words)[index];
}

class WordFilter {
 public:
  enum class Kind : uint8_t { kScalar, kAvx2, kAvx512 };
  struct Matches {
    uint64_t plain;
    uint64_t scrambled;
  };
  struct Target {
    uintptr_t start;
    size_t size;
    uintptr_t guard;
  };

  static bool Supports(Kind kind);
  static Kind Best();
  explicit WordFilter(Kind kind = Best());

  // Calls visit(address, index). `words` need not be aligned.
  template <typename Visit>
  void ForEachCandidate(const void* words, size_t count, Range range, Visit visit) const {
    const Target target{range.start, range.size(), guard_};
    for (size_t first = 0; first < count; first += kWordBits) {
      const char* group = static_cast<const char*>(words) + first * kWordBytes;
      const Matches matches = match_(group, std::min(kWordBits, count - first), target);
      ForEachBit(matches.plain,
                 [&](size_t i) { visit(LoadHostWord(group, i) & kAddressMask, first + i); });
      ForEachBit(matches.scrambled,
                 [&](size_t i) { visit(Unscramble(LoadHostWord(group, i), guard_), first + i); });
    }
  }

 private:
  // Takes up to 64 words.
  Matches (*match_)(const char* words, size_t count, const Target& target);
  uintptr_t guard_ = arch::JumpBufferGuard();
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_WORD_FILTER_H_
