#ifndef TIDEMARK_CLI_SYMBOLS_SOURCE_LINES_H_
#define TIDEMARK_CLI_SYMBOLS_SOURCE_LINES_H_

#include <elfutils/libdw.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/symbols/frame.h"
#include "cli/symbols/range_index.h"

namespace tidemark::cli {

// Looks addresses up in DWARF. It keeps indexes of its own because libdw's lookup needs
// .debug_aranges, which Clang omits, and walks a whole compilation unit for each address.
class SourceLines {
 public:
  explicit SourceLines(Dwarf* dwarf);

  // The calls at `address`, innermost first. Of the names, it fills in only `mangled_name` and
  // `symbols`. Those and `file` are not yet printable.
  std::vector<Frame> Find(uint64_t address);

  // The first reason that was met why some of the DWARF cannot be read, or "".
  const std::string& problem() const { return problem_; }

 private:
  struct Unit {
    Dwarf_Die lines;    // Has the line table.
    Dwarf_Die entries;  // Has the functions. Differs from `lines` only with split DWARF.
    bool lacks_split_file;
    std::optional<RangeIndex<Dwarf_Die>> functions;
  };

  void Load(Unit& unit);
  void NoteProblem(const std::string& problem);
  Returns ResultOf(Dwarf_Die function);
  bool DescribesTypes(Dwarf_Die function);

  std::deque<Unit> units_;
  RangeIndex<Unit*> unit_ranges_;
  std::map<Dwarf_CU*, bool> describes_types_;
  std::string problem_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_SOURCE_LINES_H_
