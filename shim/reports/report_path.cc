#include "shim/reports/report_path.h"

#include <array>
#include <memory>

#include "base/file.h"
#include "base/os.h"
#include "shim/environment.h"
#include "shim/options/output_pattern.h"

namespace tidemark {

ReportPath::ReportPath(std::string_view pattern, MetadataArena& root_memory) : pattern_(pattern) {
  // A process that was given another pattern starts a family of its own.
  const uint32_t hash = HashOfPattern(pattern);
  std::string_view owner = TrustedVariable("TIDEMARK_OWNER");
  first_pid_ = static_cast<int>(ParseNumber(TakeField(owner, ':')));
  if (first_pid_ != 0 && ParseNumber(TakeField(owner, ':')) == hash) {
    directory_.Append(owner);
  } else {
    std::array<char, PATH_MAX> directory{'.'};
    os::Call(SYS_getcwd, directory.data(), directory.size());
    directory_.Append(directory.data());
    first_pid_ = os::ProcessId();
    SetVariable(
        Text<PATH_MAX + 64>("TIDEMARK_OWNER=", first_pid_, ':', hash, ':', directory_.view())
            .view(),
        root_memory);
  }
}

void ReportPath::Expand(std::string_view label, bool is_first_process, Path& path) const {
  std::construct_at(&path);
  if (!pattern_.starts_with('/')) path.Append(directory_.view(), '/');
  ExpandOutputPattern(pattern_, label, is_first_process,
                      [&](std::string_view piece) { path.Append(piece); });
}

}  // namespace tidemark
