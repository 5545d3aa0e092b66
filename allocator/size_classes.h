#ifndef TIDEMARK_ALLOCATOR_SIZE_CLASSES_H_
#define TIDEMARK_ALLOCATOR_SIZE_CLASSES_H_

// Blocks in small pages come in 96 sizes: steps of 16 bytes up to 256, then eight to each doubling.
// Rounding so adds at most an eighth to a request of 128 bytes or more.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "allocator/geometry.h"

namespace tidemark {

inline constexpr size_t kClassCount = 96;
inline constexpr size_t kMaxEvenlySpacedBlock = 256;
inline constexpr size_t kMaxTinyBlock = 1024;
inline constexpr size_t kMaxSegmentsPerSpan = 16;

struct SizeClass {
  uint32_t block_bytes;
  uint32_t segments;  // In each span.
  // A block is taken as a guest only while the free list is shorter than this.
  int32_t guest_limit;
};

// The fewest segments that waste little, and that hold enough blocks to keep refills rare.
constexpr uint32_t SegmentsForBlocksOf(size_t block_bytes) {
  const size_t least = DivideUp(std::min(8 * block_bytes, kMaxSmallBlock), kSegmentBytes);
  size_t segments = least;
  while (segments < kMaxSegmentsPerSpan &&
         segments * kSegmentBytes % block_bytes > segments * kSegmentBytes / 32) {
    ++segments;
  }
  return static_cast<uint32_t>(segments);
}

inline constexpr std::array<SizeClass, kClassCount> kSizeClasses = [] {
  std::array<SizeClass, kClassCount> classes{};
  uint32_t bytes = 0;
  for (SizeClass& size_class : classes) {
    bytes += std::max<uint32_t>(kMinAlignment, std::bit_floor(bytes) / 8);
    size_class = {
        bytes, SegmentsForBlocksOf(bytes),
        std::clamp(static_cast<int32_t>((bytes <= kMaxTinyBlock ? 32 : 128) * kKiB / bytes), 2,
                   128)};
  }
  return classes;
}();
static_assert(kSizeClasses.back().block_bytes == kMaxSmallBlock);

template <size_t kStep, size_t kMax>
inline constexpr auto kClassByStep = [] {
  std::array<uint8_t, kMax / kStep + 1> table{};
  uint8_t size_class = 0;
  for (size_t steps = 0; steps < table.size(); ++steps) {
    while (kSizeClasses[size_class].block_bytes < steps * kStep) ++size_class;
    table[steps] = size_class;
  }
  return table;
}();

constexpr size_t TinyClassFor(size_t bytes) {
  return kClassByStep<16, kMaxTinyBlock>[(bytes + 15) / 16];
}

inline constexpr size_t kTinyClassCount = TinyClassFor(kMaxTinyBlock) + 1;

// `bytes` is at most kMaxSmallBlock.
constexpr size_t ClassFor(size_t bytes) {
  if (bytes <= kMaxTinyBlock) [[likely]] {
    return TinyClassFor(bytes);
  }
  return kClassByStep<128, kMaxSmallBlock>[(bytes + 127) / 128];
}

// Spans start on a segment boundary, so a block is aligned to every power of two, up to 32 KiB,
// that divides its size. Rounding a request up to its alignment therefore picks an aligned class:
// 100 bytes at an alignment of 64 get the 128-byte class.
constexpr bool FitsSmallPage(size_t bytes, size_t alignment) {
  return bytes <= kMaxSmallBlock && alignment <= kSegmentBytes;
}
constexpr size_t AlignedClassFor(size_t bytes, size_t alignment) {
  return ClassFor(AlignUp(std::max<size_t>(bytes, 1), alignment));
}

// Whether realloc leaves a small block where it is.
constexpr bool StillSuits(size_t block_bytes, size_t bytes) {
  return bytes <= block_bytes && (bytes >= block_bytes / 2 || block_bytes == kMinAlignment);
}

// Blocks with a span of their own are rounded to this.
inline constexpr size_t kBigBlockStep = 4 * kKiB;

constexpr size_t BlockBytesFor(size_t bytes, size_t alignment) {
  if (FitsSmallPage(bytes, alignment))
    return kSizeClasses[AlignedClassFor(bytes, alignment)].block_bytes;
  return AlignUp(std::max<size_t>(bytes, 1), kBigBlockStep);
}

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_SIZE_CLASSES_H_
