// tidemark.h: regions, layouts and allocation.

#include "shim/api/api_guard.h"
#include "shim/api/handles.h"
#include "shim/export.h"
#include "shim/life_cycle.h"
#include "shim/thread_state.h"

namespace tidemark {

namespace {

[[gnu::noinline]] void* AllocateManagedSlowly(tidemark_region* handle, const Shape& shape,
                                              size_t bytes) {
  Region* region = RegionOf(handle);
  if (region == nullptr || !region->is_open()) return Failure(EINVAL);
  this_thread.PrepareForStops();
  Mutator* mutator = this_thread.ManagedMutator();
  void* block =
      mutator != nullptr ? ExistingCollector()->Allocate(*mutator, *region, shape, bytes) : nullptr;
  this_thread.ReturnIfEnded();
  return block != nullptr ? block : Failure(ENOMEM);
}

// The fast path does not validate the handles. A bump cursor is used only if its key matches the
// region, shape and size class, and only the slow path, which validates them, sets up cursors.
[[gnu::always_inline]] inline void* TryAllocateManaged(tidemark_region* handle, const Shape& shape,
                                                       size_t bytes) {
  Mutator* mutator = this_thread.mutator;
  if (mutator == nullptr) [[unlikely]] {
    return nullptr;
  }
  const Region* region = static_cast<Region*>(Materialize(handle));
  if (region == nullptr) [[unlikely]] {
    return nullptr;
  }
  // For the smallest sizes, compute the size class: a table lookup would delay the cursor's
  // address, and every load that depends on it.
  if (bytes < kMaxEvenlySpacedBlock) [[likely]] {
    return mutator->TryAllocate(*region, shape, bytes / kMinAlignment);
  }
  return bytes < kMaxSmallBlock ? mutator->TryAllocate(*region, shape, ClassFor(bytes + 1))
                                : nullptr;
}

}  // namespace

TIDEMARK_EXPORT tidemark_region* tidemark_region_register(const char* name, size_t limit_bytes,
                                                          unsigned flags) {
  if (name == nullptr ||
      (flags & ~(TIDEMARK_REGION_INHERIT | TIDEMARK_REGION_MANUAL_FINALIZERS)) != 0) {
    return Failure(EINVAL);
  }
  if (!CanServeApi()) return Failure(ENOTSUP);
  Collector* collector = life_cycle.GetCollector();
  if (collector == nullptr) return Failure(ENOMEM);
  Region* region =
      collector->Register({Text<255>(name), limit_bytes, (flags & TIDEMARK_REGION_INHERIT) != 0,
                           (flags & TIDEMARK_REGION_MANUAL_FINALIZERS) != 0});
  return region != nullptr ? reinterpret_cast<tidemark_region*>(region) : Failure(ENOMEM);
}

TIDEMARK_EXPORT int tidemark_region_unregister(tidemark_region* handle) {
  Region* region = RegionOf(handle);
  return Status(region != nullptr ? ManagedHeap::Unregister(*region) : EINVAL);
}

TIDEMARK_EXPORT tidemark_region* tidemark_region_enter(tidemark_region* handle) {
  Region* region = RegionOf(handle);
  if (handle != nullptr && (region == nullptr || !region->Enter())) return Failure(EINVAL);
  this_thread.Watch();
  this_thread.PrepareForStops();
  Region* previous = this_thread.region;
  if (previous != nullptr) previous->Leave();
  this_thread.SetRegion(region);
  return reinterpret_cast<tidemark_region*>(previous);
}

TIDEMARK_EXPORT const tidemark_layout* tidemark_layout_register(const char* name, size_t size,
                                                                const size_t* pointer_offsets,
                                                                size_t count) {
  if (name == nullptr || (pointer_offsets == nullptr && count != 0)) return Failure(EINVAL);
  const Shape* layout = nullptr;
  if (const int error = Runtime::Get().layouts.Register(size, {pointer_offsets, count}, layout))
    return Failure(error);
  return reinterpret_cast<const tidemark_layout*>(layout);
}

TIDEMARK_EXPORT const tidemark_layout* tidemark_layout_register_tail(
    const char* name, const tidemark_layout* header, const tidemark_layout* element) {
  if (name == nullptr || LayoutOf(header) == nullptr || LayoutOf(element) == nullptr)
    return Failure(EINVAL);
  const Shape* layout = nullptr;
  if (const int error =
          Runtime::Get().layouts.RegisterTail(*LayoutOf(header), *LayoutOf(element), layout)) {
    return Failure(error);
  }
  return reinterpret_cast<const tidemark_layout*>(layout);
}

TIDEMARK_EXPORT [[gnu::aligned(64)]] void* tidemark_alloc(tidemark_region* region, size_t size) {
  void* block = TryAllocateManaged(region, kConservativeShape, size);
  return block != nullptr ? block : AllocateManagedSlowly(region, kConservativeShape, size);
}

TIDEMARK_EXPORT [[gnu::aligned(64)]] void* tidemark_alloc_leaf(tidemark_region* region,
                                                               size_t size) {
  void* block = TryAllocateManaged(region, kLeafShape, size);
  return block != nullptr ? block : AllocateManagedSlowly(region, kLeafShape, size);
}

TIDEMARK_EXPORT [[gnu::aligned(64)]] void* tidemark_alloc_typed(tidemark_region* region,
                                                                const tidemark_layout* layout,
                                                                size_t count) {
  if (layout == nullptr) return Failure(EINVAL);
  const Shape& shape = *reinterpret_cast<const Shape*>(layout);
  const size_t bytes = shape.BytesFor(count);
  if (void* block = TryAllocateManaged(region, shape, bytes)) return block;
  return LayoutOf(layout) != nullptr ? AllocateManagedSlowly(region, shape, bytes)
                                     : Failure(EINVAL);
}

TIDEMARK_EXPORT void* tidemark_block_base(const void* address) {
  // Defers stops: `block` is only a span and an index, which would not keep it alive.
  const CriticalSection critical;
  const ManagedBlock block = ManagedBlockOf(address);
  return Materialize(block ? At(block.range().start) : nullptr);
}

TIDEMARK_EXPORT size_t tidemark_block_size(const void* address) {
  const CriticalSection critical;
  const ManagedBlock block = ManagedBlockOf(address);
  return block ? block.span->usable_bytes() : 0;
}

TIDEMARK_EXPORT int tidemark_block_owns(void* block, size_t bytes) {
  const ManagedBlock managed = ManagedBlockOf(block);
  if (!managed || bytes > kMaxBlock) return Status(EINVAL);
  Mutator* mutator = this_thread.ManagedMutator();
  const int error =
      mutator != nullptr ? ExistingCollector()->SetOwnedBytes(*mutator, managed, bytes) : ENOMEM;
  this_thread.ReturnIfEnded();
  Materialize(block);
  return Status(error);
}

}  // namespace tidemark
