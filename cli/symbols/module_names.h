#ifndef TIDEMARK_CLI_SYMBOLS_MODULE_NAMES_H_
#define TIDEMARK_CLI_SYMBOLS_MODULE_NAMES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/symbols/frame.h"
#include "cli/symbols/range_index.h"

struct Dwfl;
struct Dwfl_Module;

namespace tidemark::cli {

class FieldNames;
class SourceLines;

// Looks up functions, source lines and variables in one ELF file and its separate debug file.
// Addresses are the file's own, without the load bias.
class ModuleNames {
 public:
  explicit ModuleNames(const std::string& path);
  ~ModuleNames();

  // The function at `address` and the calls inlined there, innermost first; never empty. Fills in
  // names, files and lines.
  std::vector<Frame> FramesAt(uint64_t address);

  struct Symbol {
    std::string name;
    uint64_t start;
  };
  std::optional<Symbol> VariableAt(uint64_t address);
  // The field that has both addresses, which lie in one variable. Empty if it is unknown.
  std::string FieldAt(uint64_t first, uint64_t last);

  // Whether the file has the entry points of a Python extension or a JNI library.
  bool is_extension() const { return is_extension_; }
  bool is_rust() const { return is_rust_; }

  // Why some debug information could not be read, or "". DWARF is read on demand, so any call of
  // FramesAt may find a problem.
  const std::string& debug_problem() const;

 private:
  void AddSymbols(Dwfl_Module* module);

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  RangeIndex<const char*> symbols_;
  std::unique_ptr<SourceLines> lines_;
  std::unique_ptr<FieldNames> fields_;
  uint64_t dwarf_bias_ = 0;
  bool is_extension_ = false;
  bool is_rust_ = false;
  std::string debug_problem_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_MODULE_NAMES_H_
