#ifndef TIDEMARK_PROFILER_REPORT_REPORT_WRITER_H_
#define TIDEMARK_PROFILER_REPORT_REPORT_WRITER_H_

#include <cstdint>
#include <string_view>

#include "base/file.h"
#include "gc/heap/managed_heap.h"
#include "gc/heap/stats.h"
#include "host/process.h"
#include "profiler/report/ledger.h"
#include "profiler/report/memory_profile.h"
#include "profiler/stacks/stacks.h"

namespace tidemark {

// What a report says about its process, apart from what was found.
struct ReportHeading {
  static constexpr size_t kMaxAncestors = 8;

  std::string_view leaks;
  int first_pid = 0;
  std::array<int, kMaxAncestors> forked_from{};  // Nearest first, and then zeros.
  int64_t started_unix_ms = 0;
  int64_t interval = 0;
  int64_t skip_children = 0;
  uint64_t dropped_reports = 0;
  bool exited = false;
  std::string_view unchecked;
  std::string_view default_suppressions;
};

struct ReportSources {
  Process& process;
  const ManagedHeap* managed;  // Null in a process without regions.
  Stacks& stacks;
  const Ledger& ledger;
  const MemoryProfile& memory;
  Stats stats;
  ReportHeading heading;
};

// Writes what docs/report-format.md describes, on the service thread. Returns 0 or an errno.
int WriteReport(const File& file, const ReportSources& sources);

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_REPORT_WRITER_H_
