#ifndef TIDEMARK_CLI_SYMBOLS_OWNERSHIP_H_
#define TIDEMARK_CLI_SYMBOLS_OWNERSHIP_H_

#include "cli/symbols/frame.h"

namespace tidemark::cli {

// Judges whose code a frame is, from its names, file and module. `in_extension` says that the
// module has the entry points of a Python extension or a JNI library.
Ownership OwnershipOf(const Frame& frame, bool in_extension);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_OWNERSHIP_H_
