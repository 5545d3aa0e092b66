#include <cstddef>

#include "shim/libgc/allocation.h"
#include "shim/libgc/client.h"
#include "shim/libgc/descriptors.h"

namespace tidemark {

// What code that is compiled with GC_DEBUG calls. Its blocks are ordinary ones, with no header, and
// the file and line that it passes last are not used.
namespace libgc {

// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function.
#define TIDEMARK_DEBUG_MALLOC(name, kind) \
  TIDEMARK_EXPORT void* GC_debug_##name(size_t bytes) { return GC_malloc_kind(bytes, kind); }
// NOLINTEND(bugprone-macro-parentheses)
TIDEMARK_DEBUG_MALLOC(malloc, kNormal)
TIDEMARK_DEBUG_MALLOC(malloc_replacement, kNormal)
TIDEMARK_DEBUG_MALLOC(malloc_stubborn, kNormal)
TIDEMARK_DEBUG_MALLOC(malloc_ignore_off_page, kNormal)
TIDEMARK_DEBUG_MALLOC(malloc_atomic, kAtomic)
TIDEMARK_DEBUG_MALLOC(malloc_atomic_ignore_off_page, kAtomic)
TIDEMARK_DEBUG_MALLOC(malloc_uncollectable, kUncollectable)
TIDEMARK_DEBUG_MALLOC(malloc_atomic_uncollectable, kAtomicUncollectable)

TIDEMARK_EXPORT void* GC_debug_generic_or_special_malloc(size_t bytes, int kind) {
  return GC_malloc_kind(bytes, kind);
}
TIDEMARK_EXPORT void* GC_debug_realloc(void* block, size_t bytes) {
  return GC_realloc(block, bytes);
}
TIDEMARK_EXPORT [[gnu::alias("GC_debug_realloc")]] void* GC_debug_realloc_replacement(void*,
                                                                                      size_t);
TIDEMARK_EXPORT void GC_debug_free(void* block) { GC_free(block); }
TIDEMARK_EXPORT char* GC_debug_strdup(const char* text) { return GC_strdup(text); }
TIDEMARK_EXPORT char* GC_debug_strndup(const char* text, size_t most) {
  return GC_strndup(text, most);
}

TIDEMARK_VARIABLE const size_t GC_debug_header_size;
const size_t GC_debug_header_size = 0;
TIDEMARK_EXPORT size_t GC_get_debug_header_size() { return 0; }

TIDEMARK_EXPORT void GC_ptr_store_and_dirty(void** slot, void* pointer) { *slot = pointer; }
TIDEMARK_EXPORT [[gnu::alias("GC_ptr_store_and_dirty")]] void GC_debug_ptr_store_and_dirty(void**,
                                                                                           void*);

using SameBlockHandler = void (*)(void*, void*);
TIDEMARK_VARIABLE SameBlockHandler GC_same_obj_print_proc;
SameBlockHandler GC_same_obj_print_proc = [](void*, void*) {
  Abort("GC_same_obj", " was given pointers into different blocks");
};

TIDEMARK_EXPORT void* GC_same_obj(void* first, void* second) {
  if (GC_base(first) != GC_base(second)) GC_same_obj_print_proc(first, second);
  return first;
}

TIDEMARK_EXPORT void* GC_pre_incr(char** pointer, ptrdiff_t bytes) {
  return *pointer = static_cast<char*>(GC_same_obj(*pointer + bytes, *pointer));
}
TIDEMARK_EXPORT void* GC_post_incr(char** pointer, ptrdiff_t bytes) {
  return static_cast<char*>(GC_pre_incr(pointer, bytes)) - bytes;
}

// All private memory is visible, and every displacement is valid.
TIDEMARK_EXPORT void* GC_is_visible(void* address) { return address; }
TIDEMARK_EXPORT void* GC_is_valid_displacement(void* address) { return address; }

}  // namespace libgc

}  // namespace tidemark
