// jemalloc's extended API, for programs that were linked to it. Flags for caches and arenas are
// ignored.

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "shim/allocation.h"
#include "shim/export.h"

namespace tidemark {

namespace {

size_t AlignmentOf(int flags) { return std::max(size_t{1} << (flags & 0x3f), kMinAlignment); }
bool WantsZeros(int flags) { return (flags & 0x40) != 0; }

void ZeroFrom(void* block, size_t start) {
  const size_t usable = UsableSize(block);
  if (usable > start) std::memset(static_cast<char*>(block) + start, 0, usable - start);
}

}  // namespace

TIDEMARK_EXPORT size_t nallocx(size_t bytes, int flags) {
  return UsableSizeFor(bytes, AlignmentOf(flags));
}

TIDEMARK_EXPORT size_t sallocx(const void* block, int) { return UsableSize(block); }

TIDEMARK_EXPORT void* mallocx(size_t bytes, int flags) {
  const size_t alignment = AlignmentOf(flags);
  if (!WantsZeros(flags)) return AllocateAligned(bytes, alignment);
  return AllocateSlowly(std::max(bytes, UsableSizeFor(bytes, alignment)), alignment,
                        Contents::kZeros, FailWithErrno);
}

// Callers expect the size that nallocx gives, which realloc's thrift with copies would not keep.
TIDEMARK_EXPORT void* rallocx(void* block, size_t bytes, int flags) {
  const size_t alignment = AlignmentOf(flags), before = UsableSize(block);
  const bool aligned = AddressOf(block) % alignment == 0;
  if (aligned && before == UsableSizeFor(bytes, alignment)) return block;
  void* moved = nullptr;
  if (alignment == kMinAlignment &&
      (bytes > before || Runtime::Existing().heap.SpanOf(block) == nullptr)) {
    moved = Reallocate(block, bytes);
  } else if ((moved = AllocateAligned(bytes, alignment)) != nullptr) {
    std::memcpy(moved, block, std::min(before, UsableSize(moved)));
    Free(block);
  }
  if (moved != nullptr && WantsZeros(flags)) ZeroFrom(moved, before);
  return moved;
}

// It may always decline to resize.
TIDEMARK_EXPORT size_t xallocx(void* block, size_t, size_t, int) { return UsableSize(block); }

TIDEMARK_EXPORT void dallocx(void* block, int) { Free(block); }

TIDEMARK_EXPORT void sdallocx(void* block, size_t, int) { Free(block); }

// The totals are ours. All else goes to the program's jemalloc, which is idle.
TIDEMARK_EXPORT int mallctl(const char* name, void* old_value, size_t* old_bytes, void* new_value,
                            size_t new_bytes) {
  const std::string_view key = name;
  Heap& heap = Runtime::Get().heap;
  const size_t pages = heap.pages().space.used_bytes() + heap.pages().space.dirty_bytes();
  if (key == "stats.allocated" || key == "stats.active" || key == "stats.resident" ||
      key == "stats.mapped") {
    if (new_value != nullptr) return EPERM;
    if (old_value == nullptr || old_bytes == nullptr) return 0;
    if (*old_bytes != sizeof(size_t)) return EINVAL;
    const Heap::Usage usage = key == "stats.mapped" ? Heap::Usage{} : heap.MeasureLately();
    const size_t value = key == "stats.allocated"  ? usage.allocated_bytes
                         : key == "stats.active"   ? usage.span_bytes
                         : key == "stats.resident" ? usage.span_bytes + usage.dirty_bytes
                                                   : pages;
    std::memcpy(old_value, &value, sizeof(value));
    return 0;
  }
  if (key.starts_with("arena.") && key.ends_with(".purge"))
    heap.Trim(this_thread.ended ? nullptr : this_thread.Heap());
  auto* linked = reinterpret_cast<decltype(mallctl)*>(dlsym(RTLD_NEXT, "mallctl"));
  if (linked != nullptr) return linked(name, old_value, old_bytes, new_value, new_bytes);
  dlerror();
  return key == "epoch" || key.ends_with(".purge") ? 0 : ENOENT;
}

}  // namespace tidemark
