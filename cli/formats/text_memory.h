#ifndef TIDEMARK_CLI_FORMATS_TEXT_MEMORY_H_
#define TIDEMARK_CLI_FORMATS_TEXT_MEMORY_H_

#include <string>
#include <vector>

#include "cli/formats/tables.h"
#include "cli/memory/explanation.h"
#include "cli/terminal.h"

namespace tidemark::cli {

// The findings of the text's first screen, in two or three lines each.
std::string FormatTopFindings(const Findings& findings, const Explanation& explanation,
                              const Palette& palette);

// The largest holders, each with the source lines that it holds most of.
Table HoldersTable(const Findings& findings, const MemoryProfile& profile, const View& view);

// For the summary: the size and the top findings of the largest process, if it is big.
std::vector<std::string> SummariseMemory(const Findings& findings);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_TEXT_MEMORY_H_
