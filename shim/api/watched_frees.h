#ifndef TIDEMARK_SHIM_API_WATCHED_FREES_H_
#define TIDEMARK_SHIM_API_WATCHED_FREES_H_

#include "base/addresses.h"

namespace tidemark {

// Sends frees of the blocks in `range` down the slow path, which tells the root registry.
void WatchFreesIn(Range range);

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_API_WATCHED_FREES_H_
