#ifndef TIDEMARK_CLI_MEMORY_MEMORY_READER_H_
#define TIDEMARK_CLI_MEMORY_MEMORY_READER_H_

#include <optional>

#include "cli/memory/memory_report.h"
#include "cli/report/json_input.h"
#include "cli/report/site_reader.h"

namespace tidemark::cli {

// Gives nullopt if the file has none of the keys.
std::optional<MemoryReport> ReadMemory(const JsonValue& file, const SiteReader& sites);

// Reads an entry's `root` and `last_root`. Gives nullopt if it has no root.
std::optional<Roots> ReadRoots(const JsonValue& entry, const SiteReader& sites);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_MEMORY_READER_H_
