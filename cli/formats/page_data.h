#ifndef TIDEMARK_CLI_FORMATS_PAGE_DATA_H_
#define TIDEMARK_CLI_FORMATS_PAGE_DATA_H_

#include "cli/formats/json_writer.h"
#include "cli/formats/view.h"
#include "cli/report/findings.h"

namespace tidemark::cli {

// Writes the document that the scripts in cli/page/ draw. It has the text's own findings, phrases
// and tables, and every list in it is bounded, so that a browser can open any report.
void WritePageData(const Findings& findings, const View& view, JsonWriter& json);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_PAGE_DATA_H_
