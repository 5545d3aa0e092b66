#include "cli/symbols/field_names.h"

#include <cstdlib>
#include <memory>

#include "cli/symbols/dwarf_entries.h"

namespace tidemark::cli {
namespace {

// Bounds the depth of scopes and of fields, in case the file is damaged.
constexpr size_t kMaxNesting = 64;

std::optional<uint64_t> StaticAddressOf(Dwarf_Die variable) {
  Dwarf_Attribute location, indexed;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &location), &operations, &count) !=
          0 ||
      count != 1) {
    return std::nullopt;
  }
  if (operations->atom == DW_OP_addr) return operations->number;
  Dwarf_Addr address = 0;
  if ((operations->atom != DW_OP_addrx && operations->atom != DW_OP_GNU_addr_index) ||
      dwarf_getlocation_attr(&location, operations, &indexed) != 0 ||
      dwarf_formaddr(&indexed, &address) != 0) {
    return std::nullopt;
  }
  return address;
}

// Of C++ or of Rust.
bool IsStandardType(Dwarf_Die type) {
  Dwarf_Die* scopes = nullptr;
  const int count = dwarf_getscopes_die(&type, &scopes);
  const std::unique_ptr<Dwarf_Die, decltype(&std::free)> owner(scopes, &std::free);
  // The type comes first, and its compilation unit last.
  if (count < 3 || dwarf_tag(&scopes[count - 2]) != DW_TAG_namespace) return false;
  const std::string name = StringOf(scopes[count - 2], DW_AT_name);
  return name == "std" || name == "core" || name == "alloc" || name.starts_with("__gnu_");
}

struct FieldEntry {
  Dwarf_Die entry;  // A member or a base class.
  uint64_t start;
};

// A type that is only declared has no size, so its field is taken to reach up to the next one.
std::optional<FieldEntry> FieldWithWordAt(Dwarf_Die type, uint64_t offset) {
  std::optional<FieldEntry> found;
  Dwarf_Die child;
  for (int end = dwarf_child(&type, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    if (dwarf_tag(&child) != DW_TAG_member && dwarf_tag(&child) != DW_TAG_inheritance) continue;
    const std::optional<Dwarf_Word> start = NumberOf(child, DW_AT_data_member_location);
    if (!start || *start > offset || (found && found->start > *start)) continue;
    std::optional<Dwarf_Die> field_type = TypeOf(child);
    Dwarf_Word size = 0;
    const bool has_size = field_type && dwarf_aggregate_size(&*field_type, &size) == 0;
    if (!has_size || offset - *start + sizeof(void*) <= size) found = {child, *start};
  }
  return found;
}

}  // namespace

std::string FieldNames::Find(uint64_t address, uint64_t first_offset, uint64_t last_offset) {
  std::string path;
  std::optional<Dwarf_Die> entry = FindVariable(address);
  for (size_t depth = 0; entry && depth < kMaxNesting; ++depth) {
    const std::optional<Dwarf_Die> type = TypeOf(*entry);
    if (!type || !HasOwnFields(*type)) break;
    const std::optional<FieldEntry> first = FieldWithWordAt(*type, first_offset);
    const std::optional<FieldEntry> last = FieldWithWordAt(*type, last_offset);
    if (!first || !last || first->entry.addr != last->entry.addr) break;
    // Base classes and anonymous members have no name.
    const std::string name = StringOf(first->entry, DW_AT_name);
    if (!name.empty()) path += (path.empty() ? "" : ".") + name;
    first_offset -= first->start;
    last_offset -= first->start;
    entry = first->entry;
  }
  return path;
}

bool FieldNames::HasOwnFields(Dwarf_Die type) {
  const int tag = dwarf_tag(&type);
  if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type) return false;
  const auto [known, is_new] = has_own_fields_.try_emplace(type.addr);
  if (is_new) known->second = !IsStandardType(type);
  return known->second;
}

std::optional<Dwarf_Die> FieldNames::FindVariable(uint64_t address) {
  while (!variables_.contains(address)) {
    Dwarf_Die unit, split;
    uint8_t type = 0;
    has_read_all_ = has_read_all_ || dwarf_get_units(dwarf_, last_unit_, &last_unit_, nullptr,
                                                     &type, &unit, &split) != 0;
    if (has_read_all_) return std::nullopt;
    if (type == DW_UT_compile) AddVariables(unit, 0);
    if (type == DW_UT_skeleton && split.addr != nullptr) AddVariables(split, 0);
  }
  return variables_[address];
}

// Functions are searched too, for their static variables.
void FieldNames::AddVariables(Dwarf_Die scope, size_t depth) {
  if (depth == kMaxNesting) return;
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_variable) {
      if (const auto address = StaticAddressOf(child)) variables_.try_emplace(*address, child);
    } else if (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block) {
      AddVariables(child, depth + 1);
    }
  }
}

}  // namespace tidemark::cli
