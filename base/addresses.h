#ifndef TIDEMARK_BASE_ADDRESSES_H_
#define TIDEMARK_BASE_ADDRESSES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace tidemark {

// Units, alignment and ranges of addresses.

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr size_t kGiB = 1024 * kMiB;

inline constexpr size_t kWordBytes = sizeof(uintptr_t);
inline constexpr size_t kCacheLineBytes = 64;
inline constexpr size_t kMinAlignment = 16;

// Address space is handed out in granules, the size of a huge page.
inline constexpr int kGranuleShift = 21;
inline constexpr size_t kGranuleBytes = size_t{1} << kGranuleShift;

constexpr uintptr_t AlignDown(uintptr_t value, size_t alignment) {
  return value & ~(alignment - 1);
}
constexpr uintptr_t AlignUp(uintptr_t value, size_t alignment) {
  return AlignDown(value + alignment - 1, alignment);
}
constexpr size_t DivideUp(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }

inline uintptr_t AddressOf(const volatile void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}
template <typename T = void>
T* At(uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

// Forces `pointer` into a register here. The compiler might otherwise keep only a base and an
// offset, which a conservative marker would not recognise.
[[gnu::always_inline]] inline void* Materialize(void* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// The half-open range of addresses [start, end).
struct Range {
  uintptr_t start = 0;
  uintptr_t end = 0;

  static constexpr Range Sized(uintptr_t start, size_t size) { return {start, start + size}; }
  constexpr size_t size() const { return end - start; }
  constexpr bool empty() const { return end <= start; }
  constexpr bool Contains(uintptr_t address) const { return address >= start && address < end; }
  constexpr bool Contains(Range other) const { return other.start >= start && other.end <= end; }
  constexpr Range Intersect(Range other) const {
    return {std::max(start, other.start), std::min(end, other.end)};
  }
  // The least range that contains both.
  constexpr Range Hull(Range other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(start, other.start), std::max(end, other.end)};
  }
  constexpr bool Overlaps(Range other) const { return !Intersect(other).empty(); }
  constexpr Range Outward(size_t alignment) const {
    return {AlignDown(start, alignment), AlignUp(end, alignment)};
  }
  constexpr Range Inward(size_t alignment) const {
    return {AlignUp(start, alignment), AlignDown(end, alignment)};
  }
  constexpr bool operator==(const Range&) const = default;
};

// `bytes` must not be empty.
inline bool IsAllZeros(Range bytes) {
  return *At<const char>(bytes.start) == 0 &&
         __builtin_memcmp(At(bytes.start), At(bytes.start + 1), bytes.size() - 1) == 0;
}

}  // namespace tidemark

#endif  // TIDEMARK_BASE_ADDRESSES_H_
