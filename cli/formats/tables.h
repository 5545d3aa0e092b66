#ifndef TIDEMARK_CLI_FORMATS_TABLES_H_
#define TIDEMARK_CLI_FORMATS_TABLES_H_

#include <string>
#include <vector>

#include "cli/formats/view.h"
#include "cli/report/findings.h"
#include "cli/report/verdict.h"

// The sections that the text and the page show alike. Each has at most the view's number of rows.
namespace tidemark::cli {

// A table, or with no headings a list of lines.
struct Table {
  using Row = std::vector<std::string>;

  std::string title;
  std::string remark = {};  // Comes before the rows.
  Row headings = {};
  std::string alignments = "<";  // '<' or '>' for each column.
  std::vector<Row> rows = {};
  std::string omitted = {};  // Says which rows were left out.

  bool empty() const { return rows.empty() && omitted.empty(); }
};

Table UncheckedTable(const LeakVerdict& verdict, const View& view);
Table NotesTable(const Findings& findings, const View& view);

// What follows the findings: sites that are not counted, processes, pages, cycles and regions.
std::vector<Table> StatisticsTables(const Findings& findings, const View& view);

// For --details: page addresses, and each process's scans.
std::vector<Table> DetailTables(const Findings& findings, const View& view);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_FORMATS_TABLES_H_
