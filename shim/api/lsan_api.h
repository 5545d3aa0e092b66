#ifndef TIDEMARK_SHIM_API_LSAN_API_H_
#define TIDEMARK_SHIM_API_LSAN_API_H_

#include "base/metadata_arena.h"

namespace tidemark {

// A copy of what the host's __lsan_default_suppressions returns. Empty if it has none.
const char* DefaultSuppressions(MetadataArena& metadata);

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_API_LSAN_API_H_
