#ifndef TIDEMARK_CLI_SYMBOLS_FIELD_NAMES_H_
#define TIDEMARK_CLI_SYMBOLS_FIELD_NAMES_H_

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

namespace tidemark::cli {

// Names the fields of global variables from DWARF, which has no index of variables by address.
// Compilation units are read one by one, only until the variable is found.
class FieldNames {
 public:
  explicit FieldNames(Dwarf* dwarf) : dwarf_(dwarf) {}

  // The innermost field of the variable at `address` that has the words at both offsets, as in
  // "net.sessions", or "". Arrays, unions and the standard library's types count as one field.
  std::string Find(uint64_t address, uint64_t first_offset, uint64_t last_offset);

 private:
  std::optional<Dwarf_Die> FindVariable(uint64_t address);
  void AddVariables(Dwarf_Die scope, size_t depth);
  bool HasOwnFields(Dwarf_Die type);

  Dwarf* dwarf_;
  Dwarf_CU* last_unit_ = nullptr;
  bool has_read_all_ = false;
  std::unordered_map<uint64_t, Dwarf_Die> variables_;
  std::map<const void*, bool> has_own_fields_;  // By the type's entry.
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_FIELD_NAMES_H_
