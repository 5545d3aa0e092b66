#include "shim/report_path.h"

#include <array>

#include "allocator/os.h"
#include "gc/file.h"
#include "gc/word_map.h"
#include "shim/environment.h"

namespace tidemark {

ReportPath::ReportPath(std::string_view pattern, MetadataArena& root_memory) : pattern_(pattern) {
  // A process that was given another pattern starts a family of its own.
  uint64_t hash = 0;
  for (const char c : pattern) hash = MixBits(hash + static_cast<uint8_t>(c));
  hash %= 1'000'000'000;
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
  Update();
}

void ReportPath::Update() {
  const int pid = os::ProcessId();
  bool names_pid = false;
  for (size_t at = 0; at + 1 < pattern_.size(); ++at) {
    if (pattern_[at] != '%') continue;
    names_pid = names_pid || pattern_[at + 1] == 'p';
    if (pattern_[at + 1] == '%') ++at;
  }
  const size_t dot = pattern_.rfind('.');
  const size_t extension =
      dot != std::string_view::npos && dot > pattern_.rfind('/') + 1 ? dot : pattern_.size();

  path_ = Text<2 * PATH_MAX>();
  if (!pattern_.starts_with('/')) path_.Append(directory_.view(), '/');
  for (size_t at = 0;; ++at) {
    if (at == extension && !names_pid && pid != first_pid_) path_.Append('.', pid);
    if (at == pattern_.size()) return;
    const char escaped = pattern_[at] == '%' && at + 1 < pattern_.size() ? pattern_[at + 1] : '\0';
    escaped == 'p' ? path_.Append(pid) : path_.Append(pattern_[at]);
    if (escaped == 'p' || escaped == '%') ++at;
  }
}

}  // namespace tidemark
