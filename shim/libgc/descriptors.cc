#include "shim/libgc/descriptors.h"

#include <array>

#include "base/word_map.h"
#include "shim/export.h"
#include "shim/libgc/client.h"
#include "shim/runtime.h"

namespace tidemark {

namespace libgc {

namespace {

// The lowest two bits of a descriptor say what the rest is.
enum Tag : Word {
  kLength,     // The bytes at the block's start that may be pointers.
  kBitmap,     // One bit for each word, from the highest bit down.
  kProcedure,  // The number of a mark procedure in six bits, and above them its argument.
  kInBlock,    // The offset at which the real descriptor is.
};
constexpr Word kTagMask = 3;
constexpr size_t kBitmapWords = 62, kProcedureCount = 64, kArgumentShift = 8;
// A reserved procedure number, which marks a descriptor whose argument is the address of a Shape.
constexpr Word kShapeMark = 7 << 2 | kProcedure;

// Clients only pass the two pointers on.
using MarkProcedure = void* (*)(void* block, void* stack, void* stack_limit, Word argument);

// The allocation lock serialises additions. A client learns a number only once it is filled in.
constinit std::array<MarkProcedure, kProcedureCount> procedures{};
constinit size_t procedure_count = 8;
constinit std::array<Kind, 256> kinds{{{&kBareLeafShape, false},
                                       {&kBareWordsShape, false},
                                       {&kBareWordsShape, true},
                                       {&kBareLeafShape, true}}};
constinit size_t kind_count = 4;

struct KnownShape {
  Word descriptor;
  size_t element_bytes;
  const Shape* shape;
  const KnownShape* next;
};
// Sequentially consistent: readers take no lock, and must not see a half-built record. Two threads
// that race may both add the same one, which does no harm.
constinit std::array<std::atomic<const KnownShape*>, 256> known_shapes{};

MetadataArena& Metadata() { return Runtime::Get().heap.pages().metadata; }

template <typename T>
T* Checked(T* record) {
  if (record == nullptr) Abort("there is no memory for a descriptor");
  return record;
}

template <typename IsPointer>
PointerMap MapOf(size_t words, IsPointer is_pointer) {
  PointerMap map{words * kWordBytes, 0,
                 Bitmap(Checked(Metadata().NewArray<uint64_t>(words / kWordBits + 1)))};
  for (size_t word = 0; word < words; ++word) {
    if (!is_pointer(word)) continue;
    map.bits.Set(word);
    map.words = word + 1;
  }
  return map;
}

Shape WithHeader(const PointerMap& map) {
  return {.kind = map.words != 0 ? Shape::Kind::kPrecise : Shape::Kind::kLeaf,
          .padding = 0,
          .header = map,
          .stays_readable = true};
}

const Shape* ShapeIn(Word descriptor) {
  return descriptor % BitAt(kArgumentShift) == kShapeMark
             ? At<const Shape>(descriptor >> kArgumentShift)
             : nullptr;
}

Shape Translate(Word descriptor) {
  if (const Shape* shape = ShapeIn(descriptor)) return *shape;
  if ((descriptor & kTagMask) == kLength)
    return descriptor > kMiB
               ? kBareWordsShape
               : WithHeader(MapOf(descriptor / kWordBytes, [](size_t) { return true; }));
  if ((descriptor & kTagMask) == kBitmap)
    return WithHeader(
        MapOf(kBitmapWords, [&](size_t word) { return (descriptor << word >> 63) != 0; }));
  return {.kind = Shape::Kind::kLeaf,
          .padding = 0,
          .is_traced_by_client = true,
          .client_data = descriptor};
}

// Where the elements have no fixed layout, every word counts.
Shape TranslateArray(Word descriptor, size_t element_bytes) {
  Shape shape = Translate(descriptor);
  if (shape.is_traced_by_client || shape.HasOnlyPointers() || element_bytes % kWordBytes != 0)
    return kBareWordsShape;
  shape.element = std::exchange(shape.header, {});
  shape.element.bytes = element_bytes;
  return shape;
}

unsigned AddKind(Word descriptor, int adds_size, int clears) {
  if (kind_count == kinds.size()) Abort("GC_new_kind", " has been called too often");
  Shape shape = adds_size == 0 ? Translate(descriptor) : kBareWordsShape;
  if (adds_size != 0 && (descriptor & kTagMask) == kInBlock)
    Refuse("GC_new_kind with a descriptor at the end of each block");
  shape.zeroed = clears != 0 || shape.kind != Shape::Kind::kLeaf || shape.is_traced_by_client;
  kinds[kind_count] = {Checked(Runtime::Get().layouts.Add(shape)), false};
  return kind_count++;
}

}  // namespace

Kind KindNumbered(int number) {
  if (static_cast<size_t>(number) >= kinds.size() || kinds[number].shape == nullptr)
    Abort("an allocation names a kind that does not exist");
  return kinds[number];
}

int NumberOfKind(ManagedBlock block) {
  const Shape* shape = block.span->shape;
  if (Runtime::Existing().registry.PinsOf(block.range().start) != 0)
    return shape == &kBareLeafShape ? kAtomicUncollectable : kUncollectable;
  const Kind* kind = std::ranges::find(kinds, shape, &Kind::shape);
  return kind != kinds.end() ? static_cast<int>(kind - kinds.begin()) : kNormal;
}

const Shape& ShapeFor(Word descriptor, size_t element_bytes) {
  if (const Shape* shape = ShapeIn(descriptor); shape != nullptr && element_bytes == 0)
    return *shape;
  std::atomic<const KnownShape*>& first =
      known_shapes[MixBits(descriptor + element_bytes) % known_shapes.size()];
  for (const KnownShape* known = first; known != nullptr; known = known->next) {
    if (known->descriptor == descriptor && known->element_bytes == element_bytes)
      return *known->shape;
  }
  const Shape* shape = Checked(Runtime::Get().layouts.Add(
      element_bytes == 0 ? Translate(descriptor) : TranslateArray(descriptor, element_bytes)));
  auto* added =
      Checked(Metadata().New<KnownShape>(KnownShape{descriptor, element_bytes, shape, first}));
  while (!first.compare_exchange_weak(added->next, added)) {
  }
  return *shape;
}

void NamePointersByDescriptor(Range block, Word descriptor, NamedPointers& pointers) {
  if ((descriptor & kTagMask) == kInBlock) {
    // A negative offset is into the type record that the block's first word points to.
    constexpr intptr_t kBias = 0x10;
    const auto offset = static_cast<intptr_t>(descriptor & ~kTagMask);
    const Word type = *At<Word>(block.start);
    if (offset < 0 && type == 0) return;
    descriptor = *At<Word>(offset >= 0 ? block.start + offset : type - offset - kBias);
  }
  const Shape* shape = ShapeIn(descriptor);
  const auto add_if = [&](size_t words, auto is_pointer) {
    for (size_t word = 0; word < std::min(words, block.size() / kWordBytes); ++word) {
      if (is_pointer(word)) pointers.Add(At<Word>(block.start)[word]);
    }
  };
  if (shape != nullptr) {
    add_if(shape->header.words, [&](size_t word) { return shape->header.HasPointerAt(word); });
  } else if ((descriptor & kTagMask) == kLength) {
    add_if(descriptor / kWordBytes, [](size_t) { return true; });
  } else if ((descriptor & kTagMask) == kBitmap) {
    add_if(kBitmapWords, [&](size_t word) { return (descriptor << word >> 63) != 0; });
  } else if (const MarkProcedure mark = procedures[(descriptor >> 2) % kProcedureCount]) {
    std::array<Word, 4> stack{};
    mark(At(block.start), stack.begin(), stack.end(), descriptor >> kArgumentShift);
  }
}

// ---- gc_typed.h and gc_mark.h ----

TIDEMARK_EXPORT Word GC_make_descriptor(const Word* bitmap, size_t words) {
  const auto is_pointer = [&](size_t word) {
    return (bitmap[word / kWordBits] & BitAt(word)) != 0;
  };
  while (words > 0 && !is_pointer(words - 1)) --words;
  if (words > kBitmapWords)
    return AddressOf(Checked(Runtime::Get().layouts.Add(WithHeader(MapOf(words, is_pointer)))))
               << kArgumentShift |
           kShapeMark;
  Word descriptor = kBitmap;
  for (size_t word = 0; word < words; ++word) descriptor |= Word{is_pointer(word)} << (63 - word);
  return descriptor;
}

TIDEMARK_EXPORT unsigned GC_new_proc_inner(MarkProcedure mark) {
  if (procedure_count == kProcedureCount) Abort("GC_new_proc", " has been called too often");
  procedures[procedure_count] = mark;
  return procedure_count++;
}

TIDEMARK_EXPORT unsigned GC_new_proc(MarkProcedure mark) {
  const LibgcClient::Locking locking(client);
  return GC_new_proc_inner(mark);
}

TIDEMARK_EXPORT unsigned GC_new_kind_inner(void**, Word descriptor, int adds_size, int clears) {
  return AddKind(descriptor, adds_size, clears);
}

TIDEMARK_EXPORT unsigned GC_new_kind(void**, Word descriptor, int adds_size, int clears) {
  const LibgcClient::Locking locking(client);
  return AddKind(descriptor, adds_size, clears);
}

// The lists stay empty, which makes a client that looks at them call the allocator.
TIDEMARK_EXPORT void** GC_new_free_list_inner() { return Checked(Metadata().NewArray<void*>(129)); }
TIDEMARK_EXPORT void** GC_new_free_list() { return GC_new_free_list_inner(); }

TIDEMARK_EXPORT void* GC_mark_and_push(void* address, void* stack, void*, void**) {
  client.named("GC_mark_and_push").Add(AddressOf(address));
  return stack;
}

TIDEMARK_EXPORT void GC_set_mark_bit(const void* block) {
  client.named("GC_set_mark_bit").Add(AddressOf(block));
}

TIDEMARK_EXPORT void GC_push_all(void* start, void* end) {
  client.named("GC_push_all").AddWordsOf({AddressOf(start), AddressOf(end)});
}
TIDEMARK_EXPORT void GC_push_all_eager(void* start, void* end) { GC_push_all(start, end); }
TIDEMARK_EXPORT void GC_push_conditional(void* start, void* end, int) { GC_push_all(start, end); }

}  // namespace libgc

}  // namespace tidemark
