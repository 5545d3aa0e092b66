#ifndef TIDEMARK_GC_HEAP_SHAPE_H_
#define TIDEMARK_GC_HEAP_SHAPE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "allocator/geometry.h"
#include "base/bits.h"
#include "base/metadata_arena.h"

namespace tidemark {

// Which words of a value hold pointers.
struct PointerMap {
  bool HasPointerAt(size_t word) const { return word < words && bits.Test(word); }

  size_t bytes = 0;  // Of the value.
  size_t words = 0;  // Up to and including the last pointer.
  Bitmap bits;
};

// Says where a block may hold pointers: anywhere (conservative), nowhere (leaf), or in known words
// (precise). All blocks of a span have one shape. The API calls a precise shape a layout: a header,
// perhaps empty, and then any number of elements.
struct Shape {
  enum class Kind : uint8_t { kConservative, kLeaf, kPrecise };
  static constexpr size_t kTrailerBytes = 4;

  // `spread` sends different shapes to different cursors: see Mutator::SlotFor.
  static constexpr size_t kSpreads = 4096;
  static constexpr uint64_t KeyFor(uint64_t id, size_t spread) {
    return id * 2 * kSpreads + spread % kSpreads;
  }

  // Bit i says whether word `first + i` of a block may hold a pointer. `count` is 1 to 64.
  uint64_t PointerMask(size_t first, size_t count) const;
  bool HasOnlyPointers() const {
    return kind == Kind::kPrecise && header.bytes == 0 && element.bytes == kWordBytes;
  }

  // The bytes of `count` elements and the header, or more than kMaxBlock.
  size_t BytesFor(size_t count) const {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, element.bytes, &bytes) || bytes > kMaxBlock) return SIZE_MAX;
    return header.bytes + bytes;
  }

  uint64_t key = 0;
  Kind kind = Kind::kConservative;
  bool zeroed = true;
  // Hidden at the end of each block, so that a pointer one past the end is still inside. It may be
  // zero, unless the shape is conservative.
  uint8_t padding = 1;
  PointerMap header{};
  PointerMap element{};
  // The host promises never to protect such a block's memory, so it is read directly.
  bool stays_readable = false;
  // For a leaf: its Client names its pointers, and may keep what it likes in `client_data`.
  bool is_traced_by_client = false;
  uint64_t client_data = 0;
};

inline constexpr Shape kConservativeShape{.key = Shape::KeyFor(1, 0)};
inline constexpr Shape kLeafShape{Shape::KeyFor(2, 96), Shape::Kind::kLeaf, false};
// Conservative, and its padding is a trailer that the profiler fills in.
inline constexpr Shape kTracedShape{.key = Shape::KeyFor(3, 160), .padding = Shape::kTrailerBytes};

// These two have no padding. In the first, each aligned word may be a pointer.
inline constexpr Shape kBareWordsShape{.key = Shape::KeyFor(4, 0),
                                       .kind = Shape::Kind::kPrecise,
                                       .padding = 0,
                                       .element = {kWordBytes, 1, {}},
                                       .stays_readable = true};
inline constexpr Shape kBareLeafShape{Shape::KeyFor(5, 96), Shape::Kind::kLeaf, false, 0};

// Makes layouts, which live as long as the process. Functions return 0 or an errno.
class Layouts {
 public:
  explicit Layouts(MetadataArena& metadata) : metadata_(metadata) {}

  int Register(size_t bytes, std::span<const size_t> pointer_offsets, const Shape*& layout);
  int RegisterTail(const Shape& header, const Shape& element, const Shape*& layout);
  bool IsLayout(const void* handle) const;
  // A lasting copy of `shape`, with a key of its own. Null if memory is exhausted.
  const Shape* Add(const Shape& shape);

 private:
  struct Record {
    explicit Record(const Shape& shape) : shape(shape) {}

    Shape shape;
    const Record* self = nullptr;
  };

  int Add(const PointerMap& header, const PointerMap& element, const Shape*& layout);

  MetadataArena& metadata_;
  Relaxed<uint64_t> last_id_{5};
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_SHAPE_H_
