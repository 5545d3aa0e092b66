#ifndef TIDEMARK_CLI_MEMORY_HOLDER_NAME_H_
#define TIDEMARK_CLI_MEMORY_HOLDER_NAME_H_

#include <string>

namespace tidemark::cli {

// What keeps blocks alive: one variable, thread or mapping, or several that share them.
struct HolderName {
  static constexpr char kShared[] = "shared";
  static constexpr char kNone[] = "none";

  std::string kind = kNone;   // Or a root's kind, or kShared.
  std::string name = {};      // "g_state", "4243", "g_state and thread 4243"
  std::string label = {};     // For sentences: "global g_state", "thread 4243".
  std::string identity = {};  // Equal for the same holder in any process, whatever the field.
  std::string field = {};     // Of a global, if it is known: "cache".

  bool is_known() const { return kind != kNone; }
  bool is_shared() const { return kind == kShared; }
  std::string LabelWithField() const { return field.empty() ? label : label + "." + field; }
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_MEMORY_HOLDER_NAME_H_
