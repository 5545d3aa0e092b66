#ifndef TIDEMARK_CLI_REPORT_ROOT_H_
#define TIDEMARK_CLI_REPORT_ROOT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace tidemark::cli {

struct Address {
  std::optional<size_t> module;
  uint64_t value = 0;
};

// A place outside the heaps that points to a block.
struct Root {
  std::string kind;
  Address at;  // Of a global, or of a mapping that has no site.
  uint64_t tid = 0;
  std::optional<size_t> site;  // Of a mapping.
};

// The first and the last of the roots that reach some blocks. They are equal if only one does.
struct Roots {
  Root first, last;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_ROOT_H_
