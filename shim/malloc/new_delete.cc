// operator new and operator delete. A host may replace only the basic forms and expect the others
// (array, sized, nothrow) to call them, so the others call the exported symbols. Likewise, the
// basic forms call the exported malloc and free if the host has replaced those.

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "host/proc/loader.h"
#include "shim/malloc/allocation.h"

namespace tidemark {

namespace {

// This library is built without exceptions, so a failed allocation is handed to the C++ runtime's
// operator new, which retries, runs the new-handler, and throws std::bad_alloc.
template <typename Function>
Function* InCxxRuntime(const char* mangled_name) {
  void* function = dlsym(RTLD_NEXT, mangled_name);
  // In a C host, a plugin may have loaded the runtime privately, where RTLD_NEXT does not look.
  for (const char* name : {"libstdc++.so.6", "libc++abi.so.1", "libc++.so.1"}) {
    void* library = function == nullptr ? dlopen(name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library != nullptr) function = dlsym(library, mangled_name);
  }
  return reinterpret_cast<Function*>(function);
}

void* HandleOrThrow(size_t bytes, size_t alignment) {
  if (alignment == kMinAlignment) {
    if (auto* retry = InCxxRuntime<void*(size_t)>("_Znwm")) return retry(bytes);
  } else if (auto* retry = InCxxRuntime<void*(size_t, size_t)>("_ZnwmSt11align_val_t")) {
    // Cap the size, or the runtime's rounding up to the alignment could overflow.
    return retry(std::min(bytes, SIZE_MAX / 2), alignment);
  }
  os::Fatal("operator new is out of memory, and no C++ runtime is loaded to throw", bytes);
}

void* NewNothrowInRuntime(size_t bytes, size_t) {
  auto* retry = InCxxRuntime<void*(size_t, const void*)>("_ZnwmRKSt9nothrow_t");
  return retry != nullptr ? retry(bytes, &bytes) : nullptr;
}

void* NewAlignedNothrowInRuntime(size_t bytes, size_t alignment) {
  auto* retry =
      InCxxRuntime<void*(size_t, size_t, const void*)>("_ZnwmSt11align_val_tRKSt9nothrow_t");
  return retry != nullptr ? retry(bytes, alignment, &bytes) : nullptr;
}

// Also true before the Runtime is constructed.
bool MayNotBeOurMalloc() { return !Runtime::Existing().is_the_malloc.get(); }

// Allocates with the exported malloc or aligned_alloc, which may be the host's.
[[gnu::noinline]] void* NewIndirectly(size_t bytes, size_t alignment, OnFailure on_failure) {
  bytes = std::max<size_t>(bytes, 1);
  void* block = alignment <= kMinAlignment ? std::malloc(bytes)
                : bytes <= kMaxBlock ? std::aligned_alloc(alignment, AlignUp(bytes, alignment))
                                     : nullptr;
  return block != nullptr ? block : on_failure(bytes, std::max(alignment, kMinAlignment));
}

[[gnu::always_inline]] inline void* New(size_t bytes, OnFailure on_failure) {
  if (void* block = TryAllocate(bytes, this_thread.heap_for_new)) [[likely]] {
    return block;
  }
  if (MayNotBeOurMalloc()) return NewIndirectly(bytes, kMinAlignment, on_failure);
  return AllocateSlowly(bytes, kMinAlignment, Contents::kAny, on_failure);
}

[[gnu::always_inline]] inline void* NewAligned(size_t bytes, std::align_val_t alignment,
                                               OnFailure on_failure) {
  return MayNotBeOurMalloc() ? NewIndirectly(bytes, static_cast<size_t>(alignment), on_failure)
                             : AllocateAligned(bytes, static_cast<size_t>(alignment), on_failure);
}

[[gnu::always_inline]] inline void Delete(void* block) {
  Span* span = Runtime::Existing().heap.SpanOf(block);
  ThreadHeap* heap = this_thread.heap_for_delete;
  if (span == nullptr || span->fast_owner.get() != heap) [[unlikely]] {
    return MayNotBeOurMalloc() ? std::free(block) : FreeSlowly(block, span);
  }
  heap->FreeOwnTiny(*span, block);
}

// new[] ends in a tail call of new, so this is all that tells a report which one the host called.
[[gnu::always_inline]] inline void NoteArrayNew() {
  this_thread.last_array_new = AddressOf(__builtin_return_address(0));
}

// Whether the loader bound `function` to this library. `kForArrays` gives new[] a cached answer
// apart from new, which has the same type.
template <typename Function, bool kForArrays = false>
bool IsOurs(Function* function) {
  static constinit Relaxed<uint8_t> answer;  // Zero until known.
  if (answer.get() == 0) {
    answer.set(
        ModuleAround(reinterpret_cast<uintptr_t>(function)).Contains(AddressOf(&answer)) ? 1 : 2);
  }
  return answer.get() == 1;
}

}  // namespace

}  // namespace tidemark

using std::align_val_t;
using std::nothrow_t;

// NOLINTBEGIN(misc-new-delete-overloads)
[[gnu::aligned(64)]] void* operator new(size_t bytes) {
  return tidemark::New(bytes, tidemark::HandleOrThrow);
}
[[gnu::aligned(64)]] void operator delete(void* block) noexcept { tidemark::Delete(block); }

void* operator new(size_t bytes, align_val_t alignment) {
  return tidemark::NewAligned(bytes, alignment, tidemark::HandleOrThrow);
}
void operator delete(void* block, align_val_t) noexcept { tidemark::Delete(block); }

void* operator new(size_t bytes, const nothrow_t&) noexcept {
  if (!tidemark::IsOurs<void*(size_t)>(operator new))
    return tidemark::NewNothrowInRuntime(bytes, 0);
  return tidemark::New(bytes, tidemark::NewNothrowInRuntime);
}
void* operator new(size_t bytes, align_val_t alignment, const nothrow_t&) noexcept {
  if (!tidemark::IsOurs<void*(size_t, align_val_t)>(operator new)) {
    return tidemark::NewAlignedNothrowInRuntime(bytes, static_cast<size_t>(alignment));
  }
  return tidemark::NewAligned(bytes, alignment, tidemark::NewAlignedNothrowInRuntime);
}

void* operator new[](size_t bytes) {
  tidemark::NoteArrayNew();
  return operator new(bytes);
}
void* operator new[](size_t bytes, align_val_t alignment) {
  tidemark::NoteArrayNew();
  return operator new(bytes, alignment);
}
void* operator new[](size_t bytes, const nothrow_t& tag) noexcept {
  tidemark::NoteArrayNew();
  if (tidemark::IsOurs<void*(size_t), true>(operator new[])) return operator new(bytes, tag);
  return tidemark::InCxxRuntime<void*(size_t, const void*)>("_ZnamRKSt9nothrow_t")(bytes, &tag);
}
void* operator new[](size_t bytes, align_val_t alignment, const nothrow_t& tag) noexcept {
  tidemark::NoteArrayNew();
  if (tidemark::IsOurs<void*(size_t, align_val_t), true>(operator new[]))
    return operator new(bytes, alignment, tag);
  return tidemark::InCxxRuntime<void*(size_t, align_val_t, const void*)>(
      "_ZnamSt11align_val_tRKSt9nothrow_t")(bytes, alignment, &tag);
}

void operator delete(void* block, size_t) noexcept { operator delete(block); }
void operator delete(void* block, const nothrow_t&) noexcept { operator delete(block); }
void operator delete(void* block, size_t, align_val_t alignment) noexcept {
  operator delete(block, alignment);
}
void operator delete(void* block, align_val_t alignment, const nothrow_t&) noexcept {
  operator delete(block, alignment);
}

void operator delete[](void* block) noexcept { operator delete(block); }
void operator delete[](void* block, size_t) noexcept { operator delete[](block); }
void operator delete[](void* block, const nothrow_t&) noexcept { operator delete[](block); }
void operator delete[](void* block, align_val_t alignment) noexcept {
  operator delete(block, alignment);
}
void operator delete[](void* block, size_t, align_val_t alignment) noexcept {
  operator delete[](block, alignment);
}
void operator delete[](void* block, align_val_t alignment, const nothrow_t&) noexcept {
  operator delete[](block, alignment);
}
// NOLINTEND(misc-new-delete-overloads)
