#ifndef TIDEMARK_SHIM_WRAPPERS_MAPPING_SITES_H_
#define TIDEMARK_SHIM_WRAPPERS_MAPPING_SITES_H_

#include "profiler/stacks/mapping_log.h"

namespace tidemark {

// Null unless mappings are to be recorded, and this thread can do so just now.
MappingLog* MappingLogIfUsable();
// The stack of the host's call. Call it only if there is a log.
SiteId SiteOfThisCall(Allocator function);

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_WRAPPERS_MAPPING_SITES_H_
