#ifndef TIDEMARK_PROFILER_REPORT_REPORT_STORE_H_
#define TIDEMARK_PROFILER_REPORT_REPORT_STORE_H_

#include "absl/functional/function_ref.h"
#include "base/file.h"
#include "profiler/report/report_writer.h"

namespace tidemark {

// Where a process keeps its report, and what it knows of its family. Only the service thread calls
// these.
class ReportStore {
 public:
  enum class Occasion : uint8_t {
    kRunning,
    kEnding,
    kBeforeExec,  // The next program has the same pid, and so this report needs another name.
  };

  // Replaces the process's report with what `write` produces. A report may be left out if it has no
  // findings. Both return 0 or an errno.
  virtual int Save(Occasion occasion, bool has_findings,
                   absl::FunctionRef<int(const File&)> write) = 0;
  // The process runs on after all. Removes the last report that Save was given for its end.
  virtual void Retract() = 0;
  // Fills in the fields that concern the family.
  virtual void Describe(ReportHeading& heading) = 0;

 protected:
  ~ReportStore() = default;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_REPORT_REPORT_STORE_H_
