#ifndef TIDEMARK_PROFILER_REPORT_WRITER_H_
#define TIDEMARK_PROFILER_REPORT_WRITER_H_

#include <cstdint>
#include <string_view>

#include "gc/collector.h"
#include "gc/file.h"
#include "profiler/ledger.h"
#include "profiler/stacks.h"

namespace tidemark {

struct ReportSources {
  Collector& collector;
  Stacks& stacks;
  const Ledger& ledger;
  Stats stats;
  std::string_view leaks;
  int64_t started_unix_ms;
  int first_pid;
  bool exited;
};

// Writes what docs/report-format.md describes, on the collector's thread. Returns 0 or an errno.
int WriteReport(const File& file, const ReportSources& sources);

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_WRITER_H_
