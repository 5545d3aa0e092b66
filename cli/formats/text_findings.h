#ifndef TIDEMARK_CLI_FORMATS_TEXT_FINDINGS_H_
#define TIDEMARK_CLI_FORMATS_TEXT_FINDINGS_H_

#include <cstddef>
#include <string>

#include "cli/formats/view.h"
#include "cli/report/findings.h"
#include "cli/terminal.h"

namespace tidemark::cli {

// The text's sections that have stacks: leaks, and memory that keeps growing. To fit `max_lines`,
// each entry is shortened, but none is dropped. Ten of each can be shortened to 158 lines.
std::string FormatFindings(const Findings& findings, const View& view, const Palette& palette,
                           size_t max_lines);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_TEXT_FINDINGS_H_
