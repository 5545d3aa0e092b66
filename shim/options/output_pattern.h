#ifndef TIDEMARK_SHIM_OPTIONS_OUTPUT_PATTERN_H_
#define TIDEMARK_SHIM_OPTIONS_OUTPUT_PATTERN_H_

#include <cstdint>
#include <string_view>

namespace tidemark {

// The rule for the paths of reports, which the library and the command share. In `pattern`, "%p"
// stands for `pid` and "%%" for a percent sign. If it has no "%p", every process but the first gets
// ".PID" before the extension: "out.json" becomes "out.42.json". Calls append(text) for each piece.
template <typename Append>
void ExpandOutputPattern(std::string_view pattern, std::string_view pid, bool is_first_process,
                         Append append) {
  const auto escape_at = [&](size_t at) {
    const char next = pattern[at] == '%' && at + 1 < pattern.size() ? pattern[at + 1] : '\0';
    return next == 'p' || next == '%' ? next : '\0';
  };
  bool needs_pid = !is_first_process;
  for (size_t at = 0; at < pattern.size(); at += escape_at(at) != '\0' ? 2 : 1) {
    if (escape_at(at) == 'p') needs_pid = false;
  }
  const size_t dot = pattern.rfind('.');
  const size_t extension =
      dot != std::string_view::npos && dot > pattern.rfind('/') + 1 ? dot : pattern.size();

  for (size_t at = 0;; at += escape_at(at) != '\0' ? 2 : 1) {
    if (at == extension && needs_pid) {
      append(".");
      append(pid);
    }
    if (at == pattern.size()) return;
    append(escape_at(at) == 'p' ? pid : std::string_view(&pattern[at], 1));
  }
}

// Tells patterns apart in environment variables.
inline uint32_t HashOfPattern(std::string_view pattern) {
  uint64_t hash = 0;
  for (const char c : pattern) hash = (hash * 257 + static_cast<uint8_t>(c)) % 999'999'937;
  return static_cast<uint32_t>(hash);
}

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_OPTIONS_OUTPUT_PATTERN_H_
