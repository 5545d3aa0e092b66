#ifndef TIDEMARK_CLI_SYMBOLS_DWARF_ENTRIES_H_
#define TIDEMARK_CLI_SYMBOLS_DWARF_ENTRIES_H_

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string>

// Reads the children and attributes of DWARF's entries.
namespace tidemark::cli {

template <typename Predicate>
std::optional<Dwarf_Die> FindChild(Dwarf_Die parent, Predicate matches) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    if (matches(child)) return child;
  }
  return std::nullopt;
}

inline std::string StringOf(Dwarf_Die entry, int name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

inline std::optional<Dwarf_Word> NumberOf(Dwarf_Die entry, int name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) != 0) return std::nullopt;
  return number;
}

inline std::optional<Dwarf_Die> Follow(Dwarf_Die entry, int name) {
  Dwarf_Attribute attribute;
  if (dwarf_formref_die(dwarf_attr_integrate(&entry, name, &attribute), &entry) == nullptr) {
    return std::nullopt;
  }
  return entry;
}

// The type of `entry` without typedefs and qualifiers, or nullopt for void.
inline std::optional<Dwarf_Die> TypeOf(Dwarf_Die entry) {
  std::optional<Dwarf_Die> type = Follow(entry, DW_AT_type);
  if (type && dwarf_peel_type(&*type, &*type) != 0) return std::nullopt;
  return type;
}

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_DWARF_ENTRIES_H_
