#include "cli/symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include <filesystem>

#include "cli/symbols/dwarf_entries.h"
#include "cli/symbols/function_names.h"

namespace tidemark::cli {
namespace {

// Bounds the depth of tree walks, in case the file is damaged.
constexpr size_t kMaxInlineDepth = 256;

template <typename Value>
void AddRanges(Dwarf_Die entry, const Value& value, RangeIndex<Value>& index) {
  Dwarf_Addr base, start, end;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &start, &end)) > 0;) {
    index.Add(start, end, value);
  }
}

// Recursive, since functions nest in namespaces and a lambda nests in its enclosing function.
// False if some entry could not be read.
bool AddFunctions(Dwarf_Die scope, RangeIndex<Dwarf_Die>& index, size_t depth = 0) {
  if (depth == kMaxInlineDepth) return true;
  Dwarf_Die child;
  bool intact = true;
  int end = dwarf_child(&scope, &child);
  for (; end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) AddRanges(child, child, index);
    if (tag != DW_TAG_inlined_subroutine) intact &= AddFunctions(child, index, depth + 1);
  }
  return intact && end > 0;
}

// `function`, then each inlined call in it that covers the address.
std::vector<Dwarf_Die> InlinedCalls(Dwarf_Die function, uint64_t address) {
  std::vector<Dwarf_Die> calls = {function};
  std::optional<Dwarf_Die> scope = function;
  for (size_t depth = 0; depth < kMaxInlineDepth; ++depth) {
    scope = FindChild(*scope, [&](Dwarf_Die child) { return dwarf_haspc(&child, address) == 1; });
    if (!scope) break;
    if (dwarf_tag(&*scope) == DW_TAG_inlined_subroutine) calls.push_back(*scope);
  }
  return calls;
}

bool IsIntegerParameter(Dwarf_Die entry) {
  if (dwarf_tag(&entry) != DW_TAG_formal_parameter) return false;
  std::optional<Dwarf_Die> type = TypeOf(entry);
  return type && dwarf_tag(&*type) == DW_TAG_base_type;
}

void SetNames(Dwarf_Die function, Frame& frame) {
  const std::string name = StringOf(function, DW_AT_name);
  std::string linkage_name = StringOf(function, DW_AT_linkage_name);
  // Its attribute before DWARF 4.
  if (linkage_name.empty()) linkage_name = StringOf(function, DW_AT_MIPS_linkage_name);
  frame.mangled_name = IsMangled(linkage_name) ? linkage_name : name;
  frame.symbols = {name, linkage_name};
}

const char* CallFile(Dwarf_Die call) {
  const std::optional<Dwarf_Word> index = NumberOf(call, DW_AT_call_file);
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  if (!index || dwarf_getsrcfiles(dwarf_diecu(&call, &unit, nullptr, nullptr), &files, nullptr)) {
    return nullptr;
  }
  return dwarf_filesrc(files, *index, nullptr, nullptr);
}

std::string SourcePath(Dwarf_Die unit, const char* file) {
  if (file == nullptr) return "";
  std::filesystem::path directory = StringOf(unit, DW_AT_comp_dir);
  if (directory.is_relative()) directory.clear();  // libdw has already prepended it.
  const std::string path = (directory / file).lexically_normal();
  const std::string bazel_directory = "/proc/self/cwd/";
  return path.starts_with(bazel_directory) ? path.substr(bazel_directory.size()) : path;
}

std::string DescribeDwarfError(const std::string& part) {
  return part + " is damaged (" + dwarf_errmsg(-1) + ")";
}

}  // namespace

SourceLines::SourceLines(Dwarf* dwarf) {
  const char* shared_file = nullptr;
  const void* build_id = nullptr;
  if (dwelf_dwarf_gnu_debugaltlink(dwarf, &shared_file, &build_id) > 0 &&
      dwarf_getalt(dwarf) == nullptr) {
    NoteProblem(std::string("its dwz file ") + shared_file + " is missing");
  }

  Dwarf_CU* unit = nullptr;
  Dwarf_Die lines, split;
  uint8_t type = 0;
  int status = 0;
  while ((status = dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &lines, &split)) == 0) {
    if (dwarf_tag(&lines) == DW_TAG_invalid) NoteProblem(DescribeDwarfError("a compilation unit"));
    if (type != DW_UT_compile && type != DW_UT_skeleton) continue;
    const bool is_split = split.addr != nullptr;
    units_.push_back(
        {lines, is_split ? split : lines, type == DW_UT_skeleton && !is_split, std::nullopt});
    AddRanges(lines, &units_.back(), unit_ranges_);
  }
  if (status < 0) NoteProblem(DescribeDwarfError(".debug_info"));
  unit_ranges_.Sort();
}

void SourceLines::NoteProblem(const std::string& problem) {
  if (problem_.empty()) problem_ = problem;
}

void SourceLines::Load(Unit& unit) {
  if (unit.lacks_split_file) {
    // A unit has one of these attributes, depending on its version of DWARF.
    NoteProblem(StringOf(unit.lines, DW_AT_dwo_name) + StringOf(unit.lines, DW_AT_GNU_dwo_name) +
                " is missing, from another build, or packed in a .dwp file");
  }
  Dwarf_Lines* lines = nullptr;
  size_t count = 0;
  if (dwarf_hasattr(&unit.lines, DW_AT_stmt_list) &&
      dwarf_getsrclines(&unit.lines, &lines, &count) != 0) {
    NoteProblem(DescribeDwarfError(".debug_line"));
  }
  if (!AddFunctions(unit.entries, unit.functions.emplace())) {
    NoteProblem(DescribeDwarfError(".debug_info"));
  }
  unit.functions->Sort();
}

std::vector<Frame> SourceLines::Find(uint64_t address) {
  const auto* covering = unit_ranges_.Find(address);
  if (covering == nullptr) return {};
  Unit& unit = *covering->value;
  if (!unit.functions) Load(unit);

  std::vector<Frame> frames(1);
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit.lines, address)) {
    frames[0].file = SourcePath(unit.lines, dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &frames[0].line);
  }
  const auto* function = unit.functions->Find(address);
  if (function == nullptr) return frames;
  for (auto calls = InlinedCalls(function->value, address); !calls.empty(); calls.pop_back()) {
    SetNames(calls.back(), frames.back());
    frames.back().returns = ResultOf(calls.back());
    if (calls.size() == 1) continue;
    frames.back().inlined = true;
    Frame& caller = frames.emplace_back();
    caller.file = SourcePath(unit.lines, CallFile(calls.back()));
    caller.line = static_cast<int>(NumberOf(calls.back(), DW_AT_call_line).value_or(0));
  }
  return frames;
}

Returns SourceLines::ResultOf(Dwarf_Die function) {
  function = Follow(function, DW_AT_abstract_origin).value_or(function);
  std::optional<Dwarf_Die> type = TypeOf(function);
  if (!type) return DescribesTypes(function) ? Returns::kNoPointer : Returns::kUnknown;
  if (dwarf_tag(&*type) != DW_TAG_pointer_type) return Returns::kNoPointer;
  const bool like_malloc = !TypeOf(*type) && FindChild(function, IsIntegerParameter);
  return like_malloc ? Returns::kRawMemory : Returns::kPointer;
}

// False if the function's unit has no type information, as with -g1, where every function seems to
// return void.
bool SourceLines::DescribesTypes(Dwarf_Die function) {
  const auto [known, is_new] = describes_types_.emplace(function.cu, false);
  Dwarf_Die unit;
  if (is_new && dwarf_diecu(&function, &unit, nullptr, nullptr) != nullptr) {
    known->second = FindChild(unit, [](Dwarf_Die child) {
                      return dwarf_tag(&child) == DW_TAG_base_type;
                    }).has_value();
  }
  return known->second;
}

}  // namespace tidemark::cli
