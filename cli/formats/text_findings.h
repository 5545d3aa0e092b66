#ifndef TIDEMARK_CLI_FORMATS_TEXT_FINDINGS_H_
#define TIDEMARK_CLI_FORMATS_TEXT_FINDINGS_H_

#include <cstddef>
#include <string>

#include "cli/formats/memory_wording.h"
#include "cli/formats/view.h"
#include "cli/report/findings.h"
#include "cli/terminal.h"

namespace tidemark::cli {

// The text's sections that have stacks: leaks, memory that keeps growing, and `sections`. To fit
// `max_lines`, each entry is shortened, but none is dropped.
std::string FormatFindings(const Findings& findings, const std::vector<MemorySection>& sections,
                           const View& view, const Palette& palette, size_t max_lines);

std::string ColouredOrigin(const Site& site, const Palette& palette);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_TEXT_FINDINGS_H_
