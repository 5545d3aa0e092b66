#ifndef TIDEMARK_SHIM_REPORTS_REPORT_PATH_H_
#define TIDEMARK_SHIM_REPORTS_REPORT_PATH_H_

#include <climits>
#include <string_view>

#include "base/metadata_arena.h"
#include "base/text.h"

namespace tidemark {

// The path of this process's reports. A family is the first process that loads Tidemark and its
// descendants. The first process records its pid and working directory in TIDEMARK_OWNER, so that
// it keeps its path across exec and no descendant overwrites its report.
class ReportPath {
 public:
  // `pattern` must outlive this.
  ReportPath(std::string_view pattern, MetadataArena& root_memory);

  using Path = Text<2 * PATH_MAX>;

  // `label` stands for "%p".
  void Expand(std::string_view label, bool is_first_process, Path& path) const;
  int first_pid() const { return first_pid_; }

 private:
  const std::string_view pattern_;
  int first_pid_ = 0;
  Text<PATH_MAX> directory_{};
};

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_REPORTS_REPORT_PATH_H_
