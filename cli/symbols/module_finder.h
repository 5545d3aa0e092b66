#ifndef TIDEMARK_CLI_SYMBOLS_MODULE_FINDER_H_
#define TIDEMARK_CLI_SYMBOLS_MODULE_FINDER_H_

#include <map>
#include <string>
#include <vector>

#include "cli/report/report.h"

namespace tidemark::cli {

// Finds the exact build of a module that a process had loaded, or its debug file, on disk or else
// through debuginfod. Files are matched by build id or, without one, by size and modification time.
class ModuleFinder {
 public:
  struct Result {
    std::string path;     // Empty if no file matches.
    std::string problem;  // Why `path` is empty.
  };

  // Each place is a directory to search, or one candidate file.
  explicit ModuleFinder(std::vector<std::string> places);

  Result Find(const Module& module) const;

 private:
  std::vector<std::string> Candidates(const Module& module) const;

  std::vector<std::string> places_;
  std::multimap<std::string, std::string> files_by_build_id_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_MODULE_FINDER_H_
