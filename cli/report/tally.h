#ifndef TIDEMARK_CLI_REPORT_TALLY_H_
#define TIDEMARK_CLI_REPORT_TALLY_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

namespace tidemark::cli {

// Saturating arithmetic, so that overflow cannot make a large leak look small.
inline uint64_t Plus(uint64_t a, uint64_t b) {
  return a + std::min(b, std::numeric_limits<uint64_t>::max() - a);
}
inline uint64_t Minus(uint64_t a, uint64_t b) { return a - std::min(a, b); }

// amount * part / whole, rounded up so that a small part does not vanish. Zero if `whole` is.
inline uint64_t Portion(uint64_t amount, uint64_t part, uint64_t whole) {
  if (whole == 0) return 0;
  return (__uint128_t{amount} * std::min(part, whole) + whole - 1) / whole;
}

struct Tally {
  uint64_t blocks = 0;
  uint64_t bytes = 0;

  bool empty() const { return blocks == 0 && bytes == 0; }
  // For dividing things in proportion. Blocks of no bytes weigh something too.
  uint64_t weight() const { return std::max(blocks, bytes); }
  bool Exceeds(Tally other) const {
    return std::pair(bytes, blocks) > std::pair(other.bytes, other.blocks);
  }
  Tally operator+(Tally other) const {
    return {Plus(blocks, other.blocks), Plus(bytes, other.bytes)};
  }
  Tally operator-(Tally other) const {
    return {Minus(blocks, other.blocks), Minus(bytes, other.bytes)};
  }
  Tally& operator+=(Tally other) { return *this = *this + other; }
  Tally& operator-=(Tally other) { return *this = *this - other; }
  Tally AtMost(Tally limit) const { return *this - (*this - limit); }
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_TALLY_H_
