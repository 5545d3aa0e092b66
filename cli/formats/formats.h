#ifndef TIDEMARK_CLI_FORMATS_FORMATS_H_
#define TIDEMARK_CLI_FORMATS_FORMATS_H_

#include <string>

#include "cli/formats/view.h"
#include "cli/report/findings.h"
#include "cli/terminal.h"

// The output formats, each written to standard output. docs/command.md describes them.
namespace tidemark::cli {

void PrintText(const Findings& findings, const View& view);
void PrintJson(const Findings& findings, const View& view);
void PrintHtml(const Findings& findings, const View& view);
void PrintPprof(const Findings& findings, const View& view);
void PrintFolded(const Findings& findings, const View& view);
void PrintPrometheus(const Findings& findings, const View& view);

// The summary says nothing of the memory of a process that has never been this big.
inline constexpr uint64_t kLeastSummarisedBytes = 32 << 20;

// A few lines: the verdict, the totals and the worst findings.
std::string FormatSummary(const Findings& findings, const View& view, const Palette& palette);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_FORMATS_H_
