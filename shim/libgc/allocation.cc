#include "shim/libgc/allocation.h"

#include <cerrno>
#include <cstring>

#include "shim/libgc/client.h"
#include "shim/libgc/descriptors.h"
#include "shim/runtime.h"
#include "shim/thread_state.h"

namespace tidemark {

// Allocation, and questions about blocks.
namespace libgc {

namespace {

// The slow path saves the client's registers on the stack. The client's next frames may come to lie
// there without writing every word, and would keep those blocks for as long as they last. So the
// slow path ends in a tail call of this function, which saves none.
[[gnu::noinline]] void* WipeFrames(void* result) {
  volatile uintptr_t frames[64];
  for (volatile uintptr_t& word : frames) word = 0;
  return result;
}

// With interior pointers, one that is just past the end must keep the block too.
size_t Padded(size_t bytes) {
  return bytes + (GC_all_interior_pointers != 0 && bytes != SIZE_MAX ? 1 : 0);
}

void* OutOfMemory(size_t bytes) {
  static char format[] = "GC Warning: out of memory, with a heap of %lu MiB\n";
  client.on_warning(&format[0], client.HeapBytes() / kMiB);
  errno = ENOMEM;
  return GC_oom_fn(bytes);
}

// `bytes` is padded. Null if there is no room.
[[gnu::noinline]] void* TryAllocateSlowly(const Shape& shape, size_t bytes,
                                          size_t alignment = kMinAlignment) {
  Collector& collector = client.Start();
  client.RunOrAnnounceFinalizers();
  Mutator* mutator = this_thread.ManagedMutator();
  if (mutator == nullptr) return nullptr;
  const auto allocate = [&] {
    return collector.Allocate(*mutator, client.RegionFor(shape), shape, std::max<size_t>(bytes, 1),
                              alignment);
  };
  void* block = allocate();
  // Blocks that wait for their finalizers may be what fills the heap.
  if (block == nullptr && GC_finalize_on_demand == 0 && client.RunFinalizers() != 0)
    block = allocate();
  this_thread.ReturnIfEnded();
  return block;
}

[[gnu::noinline]] void* AllocateSlowly(const Shape& shape, size_t bytes) {
  void* block = TryAllocateSlowly(shape, Padded(bytes));
  return WipeFrames(block != nullptr ? block : OutOfMemory(bytes));
}

// A shape that its client traces has no cursor in this region, and so takes the slow path.
[[gnu::always_inline]] inline void* Allocate(const Shape& shape, size_t bytes) {
  Mutator* mutator = this_thread.mutator;
  const Region* region = client.region();
  const size_t last = bytes - (GC_all_interior_pointers == 0 ? 1 : 0);
  void* block = nullptr;
  if (mutator != nullptr && region != nullptr && last < kMaxSmallBlock) [[likely]] {
    block = mutator->TryAllocate(
        *region, shape, last < kMaxEvenlySpacedBlock ? last / kMinAlignment : ClassFor(last + 1));
  }
  return block != nullptr ? block : AllocateSlowly(shape, bytes);
}

void* AllocateUncollectable(const Shape& shape, size_t bytes) {
  void* block = Allocate(shape, bytes);
  const ManagedBlock managed = client.BlockAt(block);
  if (!managed) return block;
  managed.span->watched.set(true);
  return Runtime::Existing().registry.Pin(AddressOf(block)) == 0 ? block : OutOfMemory(bytes);
}

// Links about an OS page of blocks through their first words.
[[gnu::noinline]] void AllocateList(const Shape& shape, size_t block_bytes, void** list) {
  void* first = TryAllocateSlowly(shape, block_bytes);
  // Defers stops: in a leaf, a link keeps nothing alive until the client has the list.
  const CriticalSection critical;
  void* last = first;
  Mutator* mutator = this_thread.mutator;
  if (first != nullptr && mutator != nullptr && block_bytes <= kMaxTinyBlock) {
    Region& region = client.RegionFor(shape);
    const size_t size_class = ClassFor(std::max<size_t>(block_bytes, 1)),
                 step = kSizeClasses[size_class].block_bytes;
    for (size_t listed = step; listed < 4 * kKiB; listed += step) {
      void* next = mutator->TryAllocate(region, shape, size_class);
      // A short run is worth another. After a long one, the next list starts on a whole run.
      if (next == nullptr &&
          (listed >= 2 * kKiB ||
           (next = mutator->Allocate(region, shape, step, kMinAlignment)) == nullptr))
        break;
      *static_cast<void**>(std::exchange(last, next)) = next;
    }
  }
  if (last != nullptr) *static_cast<void**>(last) = nullptr;
  *list = first;
}

ManagedBlock BlockStartingAt(const void* address, const char* function) {
  const ManagedBlock block = client.BlockAt(address);
  if (!block || block.range().start != AddressOf(address))
    Abort(function, " was given an address at which no block starts");
  return block;
}

}  // namespace

TIDEMARK_EXPORT void GC_init() { client.Start(); }
TIDEMARK_EXPORT int GC_is_init_called() { return client.has_started() ? 1 : 0; }

TIDEMARK_EXPORT [[gnu::aligned(64)]] void* GC_malloc(size_t bytes) {
  return Allocate(kBareWordsShape, bytes);
}
TIDEMARK_EXPORT [[gnu::aligned(64)]] void* GC_malloc_atomic(size_t bytes) {
  return Allocate(kBareLeafShape, bytes);
}
TIDEMARK_EXPORT void* GC_malloc_uncollectable(size_t bytes) {
  return AllocateUncollectable(kBareWordsShape, bytes);
}
TIDEMARK_EXPORT void* GC_malloc_atomic_uncollectable(size_t bytes) {
  return AllocateUncollectable(kBareLeafShape, bytes);
}

TIDEMARK_EXPORT void* GC_malloc_kind(size_t bytes, int number) {
  const Kind kind = KindNumbered(number);
  return kind.is_uncollectable ? AllocateUncollectable(*kind.shape, bytes)
                               : Allocate(*kind.shape, bytes);
}

TIDEMARK_EXPORT void* GC_generic_malloc_uncollectable(size_t bytes, int kind) {
  return AllocateUncollectable(*KindNumbered(kind).shape, bytes);
}

TIDEMARK_EXPORT void* GC_malloc_explicitly_typed(size_t bytes, Word descriptor) {
  return Allocate(ShapeFor(descriptor), bytes);
}

TIDEMARK_EXPORT void* GC_calloc_explicitly_typed(size_t count, size_t element_bytes,
                                                 Word descriptor) {
  size_t bytes = 0;
  return __builtin_mul_overflow(count, element_bytes, &bytes)
             ? GC_oom_fn(SIZE_MAX)
             : Allocate(ShapeFor(descriptor, element_bytes), bytes);
}

// Any pointer into a block keeps it, so these need nothing of their own.
TIDEMARK_EXPORT [[gnu::alias("GC_malloc")]] void* GC_malloc_ignore_off_page(size_t);
TIDEMARK_EXPORT [[gnu::alias("GC_malloc")]] void* GC_malloc_stubborn(size_t);
TIDEMARK_EXPORT [[gnu::alias("GC_malloc_atomic")]] void* GC_malloc_atomic_ignore_off_page(size_t);
TIDEMARK_EXPORT [[gnu::alias("GC_malloc_kind")]] void* GC_malloc_kind_global(size_t, int);
TIDEMARK_EXPORT [[gnu::alias("GC_malloc_kind")]] void* GC_generic_malloc(size_t, int);
TIDEMARK_EXPORT [[gnu::alias("GC_malloc_kind")]] void* GC_generic_malloc_ignore_off_page(size_t,
                                                                                         int);
TIDEMARK_EXPORT [[gnu::alias("GC_malloc_kind")]] void* GC_generic_or_special_malloc(size_t, int);
TIDEMARK_EXPORT
[[gnu::alias("GC_malloc_explicitly_typed")]] void* GC_malloc_explicitly_typed_ignore_off_page(
    size_t, Word);

TIDEMARK_EXPORT void GC_generic_malloc_many(size_t block_bytes, int number, void** list) {
  const Kind kind = KindNumbered(number);
  if (kind.is_uncollectable) Refuse("GC_generic_malloc_many of uncollectable blocks");
  AllocateList(*kind.shape, block_bytes, list);
  WipeFrames(nullptr);
}

TIDEMARK_EXPORT void* GC_malloc_many(size_t bytes) {
  void* list = nullptr;
  AllocateList(kBareWordsShape, Padded(bytes), &list);
  return WipeFrames(list);
}

TIDEMARK_EXPORT void* GC_memalign(size_t alignment, size_t bytes) {
  void* block = alignment <= kMaxBlock
                    ? TryAllocateSlowly(kBareWordsShape, Padded(bytes),
                                        std::bit_ceil(std::max(alignment, kMinAlignment)))
                    : nullptr;
  return block != nullptr ? block : OutOfMemory(bytes);
}

TIDEMARK_EXPORT int GC_posix_memalign(void** result, size_t alignment, size_t bytes) {
  if (alignment < kWordBytes || !std::has_single_bit(alignment)) return EINVAL;
  return (*result = GC_memalign(alignment, bytes)) != nullptr ? 0 : ENOMEM;
}

TIDEMARK_EXPORT char* GC_strndup(const char* text, size_t most) {
  const size_t size = strnlen(text, most);
  auto* copy = static_cast<char*>(Allocate(kBareLeafShape, size + 1));
  if (copy == nullptr) return Failure(ENOMEM);
  *std::copy_n(text, size, copy) = '\0';
  return copy;
}

TIDEMARK_EXPORT char* GC_strdup(const char* text) {
  return text != nullptr ? GC_strndup(text, PTRDIFF_MAX) : nullptr;
}

TIDEMARK_EXPORT void GC_free(void* block) {
  if (block == nullptr) return;
  client.Start().Free(BlockStartingAt(block, "GC_free"));
  Materialize(block);  // A ManagedBlock alone would not keep it alive.
}

TIDEMARK_EXPORT void* GC_realloc(void* block, size_t bytes) {
  if (block == nullptr) return Allocate(kBareWordsShape, bytes);
  if (bytes == 0) return GC_free(block), nullptr;
  Collector& collector = client.Start();
  client.RunOrAnnounceFinalizers();
  const ManagedBlock old = BlockStartingAt(block, "GC_realloc");
  // Reallocate would count the padding as part of a block that shrinks, and not clear it.
  if (old.span->shape->zeroed && bytes < old.range().size()) static_cast<char*>(block)[bytes] = 0;
  Mutator* mutator = this_thread.ManagedMutator();
  void* moved = mutator != nullptr
                    ? collector.Reallocate(*mutator, old, old.range().size(), Padded(bytes))
                    : nullptr;
  this_thread.ReturnIfEnded();
  if (moved != nullptr || (moved = OutOfMemory(bytes)) == nullptr) return moved;
  std::memcpy(moved, block, std::min(bytes, old.range().size()));
  GC_free(block);
  return moved;
}

TIDEMARK_EXPORT void* GC_base(void* address) {
  // Defers stops: `block` is only a span and an index, which would not keep it alive.
  const CriticalSection critical;
  const ManagedBlock block = client.BlockAt(address);
  return Materialize(block ? At(block.range().start) : nullptr);
}

TIDEMARK_EXPORT size_t GC_size(const void* address) {
  const CriticalSection critical;
  const ManagedBlock block = client.BlockAt(address);
  return block ? block.range().size() : 0;
}

TIDEMARK_EXPORT int GC_get_kind_and_size(const void* address, size_t* bytes) {
  const ManagedBlock block =
      BlockStartingAt(GC_base(const_cast<void*>(address)), "GC_get_kind_and_size");
  if (bytes != nullptr) *bytes = block.range().size();
  const int kind = NumberOfKind(block);
  Materialize(const_cast<void*>(address));
  return kind;
}

TIDEMARK_EXPORT int GC_is_heap_ptr(const void* address) {
  return client.has_started() && client.Start().heap().SpanAt(AddressOf(address)) != nullptr ? 1
                                                                                             : 0;
}

TIDEMARK_EXPORT size_t GC_get_size_map_at(int bytes) {
  return bytes < 0 || bytes > 2048 ? SIZE_MAX : BlockBytesFor(Padded(bytes), kMinAlignment);
}

}  // namespace libgc

}  // namespace tidemark
