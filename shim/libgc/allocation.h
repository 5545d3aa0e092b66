#ifndef TIDEMARK_SHIM_LIBGC_ALLOCATION_H_
#define TIDEMARK_SHIM_LIBGC_ALLOCATION_H_

#include <cstddef>

#include "shim/export.h"

namespace tidemark {

// The functions that the layer itself calls.
namespace libgc {

TIDEMARK_EXPORT void* GC_malloc_kind(size_t bytes, int kind);
TIDEMARK_EXPORT void* GC_realloc(void* block, size_t bytes);
TIDEMARK_EXPORT void GC_free(void* block);
TIDEMARK_EXPORT char* GC_strndup(const char* text, size_t most);
TIDEMARK_EXPORT char* GC_strdup(const char* text);
TIDEMARK_EXPORT void* GC_base(void* address);

}  // namespace libgc

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_LIBGC_ALLOCATION_H_
