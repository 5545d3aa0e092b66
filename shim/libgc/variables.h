#ifndef TIDEMARK_SHIM_LIBGC_VARIABLES_H_
#define TIDEMARK_SHIM_LIBGC_VARIABLES_H_

#include <cstddef>
#include <cstdint>

namespace tidemark {

// The variables that libgc exports, and that a client may read or assign directly. A program may
// have its own copy of any, so code must reach them by their exported names.
#define TIDEMARK_VARIABLE extern "C" __attribute__((visibility("default")))

namespace libgc {

using Word = uintptr_t;
using Procedure = void (*)();
using OutOfMemoryHandler = void* (*)(size_t bytes);
using ResizeHandler = void (*)(Word bytes);
using AbortHandler = void (*)(const char* message);

// Results of the functions on links and threads.
enum Result : int {
  kSuccess = 0,
  kDuplicate = 1,
  kNoMemory = 2,
  kUnimplemented = 3,
  kNotFound = 4
};

TIDEMARK_VARIABLE Word GC_gc_no;
TIDEMARK_VARIABLE int GC_dont_gc;
TIDEMARK_VARIABLE int GC_all_interior_pointers;
TIDEMARK_VARIABLE int GC_finalize_on_demand;
TIDEMARK_VARIABLE int GC_find_leak;
TIDEMARK_VARIABLE Word GC_free_space_divisor;
TIDEMARK_VARIABLE Word GC_non_gc_bytes;
TIDEMARK_VARIABLE char* GC_stackbottom;
TIDEMARK_VARIABLE void* GC_least_plausible_heap_addr;
TIDEMARK_VARIABLE void* GC_greatest_plausible_heap_addr;
TIDEMARK_VARIABLE OutOfMemoryHandler GC_oom_fn;
TIDEMARK_VARIABLE Procedure GC_finalizer_notifier;
TIDEMARK_VARIABLE Procedure GC_push_other_roots;
TIDEMARK_VARIABLE ResizeHandler GC_on_heap_resize;
TIDEMARK_VARIABLE AbortHandler GC_on_abort;

}  // namespace libgc

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_LIBGC_VARIABLES_H_
