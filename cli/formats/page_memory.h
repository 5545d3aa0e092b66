#ifndef TIDEMARK_CLI_FORMATS_PAGE_MEMORY_H_
#define TIDEMARK_CLI_FORMATS_PAGE_MEMORY_H_

#include <functional>

#include "cli/formats/json_writer.h"
#include "cli/formats/view.h"

namespace tidemark::cli {

// Writes a site's stack as fields of the object that is open.
using StackWriter = std::function<void(const Site&)>;

// The page's `memory`, if the findings have a memory profile.
void WritePageMemory(const Findings& findings, const View& view, JsonWriter& json,
                     const StackWriter& write_stack);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_PAGE_MEMORY_H_
