#ifndef TIDEMARK_CLI_MEMORY_MEMORY_CHANGE_H_
#define TIDEMARK_CLI_MEMORY_MEMORY_CHANGE_H_

#include <optional>

#include "cli/report/findings.h"

namespace tidemark::cli {

// Compares live memory site by site, if both have a memory profile. The sites that only `earlier`
// has are added to `findings`, without their losses. Both must come from one Symbolizer.
std::optional<Findings::MemoryChange> CompareMemory(Findings& findings, const Findings& earlier);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_MEMORY_CHANGE_H_
