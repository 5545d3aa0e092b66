#include "gc/heap/shape.h"

#include <cerrno>

namespace tidemark {

uint64_t Shape::PointerMask(size_t first, size_t count) const {
  if (kind != Kind::kPrecise) return kind == Kind::kLeaf ? 0 : BitRun(0, count);
  const size_t header_words = header.bytes / kWordBytes, period = element.bytes / kWordBytes;
  uint64_t mask = 0;
  size_t i = 0;
  for (; i < count && first + i < header_words; ++i) {
    mask |= uint64_t{header.HasPointerAt(first + i)} << i;
  }
  if (element.words == 0 || i == count) return mask;
  if (period == 1) return mask | BitRun(i, count - i);
  for (size_t word = (first + i - header_words) % period; i < count; ++i) {
    mask |= uint64_t{element.HasPointerAt(word)} << i;
    if (++word == period) word = 0;
  }
  return mask;
}

int Layouts::Register(size_t bytes, std::span<const size_t> pointer_offsets, const Shape*& layout) {
  if (bytes == 0 || bytes > kMaxBlock) return EINVAL;
  PointerMap map{bytes, 0, {}};
  for (const size_t offset : pointer_offsets) {
    if (offset % kWordBytes != 0 || offset >= bytes || bytes % kWordBytes != 0) return EINVAL;
    map.words = std::max(map.words, offset / kWordBytes + 1);
  }
  map.bits = Bitmap(metadata_.NewArray<uint64_t>(DivideUp(map.words, kWordBits)));
  if (map.bits.words() == nullptr) return ENOMEM;
  for (const size_t offset : pointer_offsets) map.bits.Set(offset / kWordBytes);
  return Add({}, map, layout);
}

int Layouts::RegisterTail(const Shape& header, const Shape& element, const Shape*& layout) {
  if (header.header.bytes != 0 || element.header.bytes != 0) return EINVAL;
  if (element.element.words != 0 && header.element.bytes % kWordBytes != 0) return EINVAL;
  return Add(header.element, element.element, layout);
}

bool Layouts::IsLayout(const void* handle) const {
  return AddressOf(handle) % kCacheLineBytes == 0 &&
         metadata_.mapped().Contains(Range::Sized(AddressOf(handle), sizeof(Record))) &&
         static_cast<const Record*>(handle)->self == handle;
}

int Layouts::Add(const PointerMap& header, const PointerMap& element, const Shape*& layout) {
  layout =
      Add({.kind = header.words + element.words == 0 ? Shape::Kind::kLeaf : Shape::Kind::kPrecise,
           .header = header,
           .element = element});
  return layout != nullptr ? 0 : ENOMEM;
}

const Shape* Layouts::Add(const Shape& shape) {
  auto* record = metadata_.New<Record>(shape);
  if (record == nullptr) return nullptr;
  const uint64_t id = last_id_.add(1);
  record->shape.key = Shape::KeyFor(id, 160 + 13 * id);
  record->self = record;
  return &record->shape;
}

}  // namespace tidemark
