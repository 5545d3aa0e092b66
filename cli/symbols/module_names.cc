#include "cli/symbols/module_names.h"

#include <elfutils/libdwfl.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "cli/symbols/debuginfod.h"
#include "cli/symbols/elf_file.h"
#include "cli/symbols/field_names.h"
#include "cli/symbols/function_names.h"
#include "cli/symbols/source_lines.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

// The search for one module's separate debug file.
struct DebugFileSearch {
  std::string build_id;
  bool done = false;
  std::string path;  // Empty if none was found.
};

// libdw's search follows build ids and .gnu_debuglink, and then asks debuginfod. This adds a check
// that a download is of the right build, and keeps a server that is down from being tried twice.
int FindDebugFile(Dwfl_Module* module, void** user_data, const char* name, Dwarf_Addr base,
                  const char* file, const char* link, GElf_Word checksum, char** found) {
  const auto find = [&] {
    return dwfl_standard_find_debuginfo(module, user_data, name, base, file, link, checksum, found);
  };
  // A link without a checksum is to a dwz file, which holds what several debug files share.
  if (link != nullptr && checksum == 0) return find();
  DebugFileSearch& search = *static_cast<DebugFileSearch*>(*user_data);
  if (std::exchange(search.done, true)) return -1;
  Descriptor descriptor(find());
  if (!descriptor.is_open()) return -1;
  const bool is_download = *found == nullptr;
  const std::string path = is_download ? PathOfOpenFile(descriptor.number()) : *found;
  if (is_download && ElfFile(path).BuildId() != search.build_id) return -1;
  search.path = path;
  return descriptor.Release();
}

constexpr Dwfl_Callbacks kCallbacks = {.find_elf = nullptr,
                                       .find_debuginfo = FindDebugFile,
                                       .section_address = nullptr,
                                       .debuginfo_path = nullptr};

bool IsExtensionEntryPoint(std::string_view symbol) {
  return symbol.starts_with("PyInit_") || symbol.starts_with("Java_") ||
         symbol.starts_with("JNI_OnLoad");
}

// Each name as it is, without its version, and demangled.
std::vector<std::string> EverySpelling(const std::vector<std::string>& names) {
  std::vector<std::string> spellings;
  for (const std::string& name : names) {
    if (name.empty()) continue;
    const std::string unversioned = name.substr(0, name.find('@'));
    for (const std::string& spelling : {name, unversioned, DemangleExactly(unversioned)}) {
      spellings.push_back(Printable(spelling));
    }
  }
  std::sort(spellings.begin(), spellings.end());
  spellings.erase(std::unique(spellings.begin(), spellings.end()), spellings.end());
  return spellings;
}

}  // namespace

ModuleNames::ModuleNames(const std::string& path) : session_(dwfl_begin(&kCallbacks), &dwfl_end) {
  Dwfl_Module* module = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), /*fd=*/-1,
                                        /*base=*/0, /*add_p_vaddr=*/true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (module == nullptr) return;
  // libdw searches only while it loads the symbols and the DWARF, so `search` lives long enough.
  DebugFileSearch search;
  search.build_id = ElfFile(path).BuildId();
  void** user_data = nullptr;
  dwfl_module_info(module, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *user_data = &search;

  AddSymbols(module);
  if (Dwarf* dwarf = dwfl_module_getdwarf(module, &dwarf_bias_)) {
    lines_ = std::make_unique<SourceLines>(dwarf);
    fields_ = std::make_unique<FieldNames>(dwarf);
    debug_problem_ = FindUnreadableSection(dwarf_getelf(dwarf));
    return;
  }
  const std::string error = dwfl_errmsg(-1);
  const ElfFile file(search.path.empty() ? path : search.path);
  if (!file.HasDebugInformation()) return;
  debug_problem_ = FindUnreadableSection(file.elf());
  if (debug_problem_.empty()) debug_problem_ = "it is damaged (" + error + ")";
}

ModuleNames::~ModuleNames() = default;

// We index symbols ourselves. libdw's lookup reads the whole table each time, and falls back to a
// nearby symbol, which in a stripped file is the wrong name.
void ModuleNames::AddSymbols(Dwfl_Module* module) {
  for (int i = 1, count = dwfl_module_getsymtab(module); i < count; ++i) {
    GElf_Sym symbol;
    GElf_Addr start = 0;
    const char* name =
        dwfl_module_getsym_info(module, i, &symbol, &start, nullptr, nullptr, nullptr);
    if (name == nullptr || symbol.st_shndx == SHN_UNDEF) continue;
    if (GELF_ST_TYPE(symbol.st_info) != STT_TLS) symbols_.Add(start, start + symbol.st_size, name);
    is_extension_ = is_extension_ || IsExtensionEntryPoint(name);
    is_rust_ = is_rust_ || name == std::string_view("rust_eh_personality");
  }
  symbols_.Sort();
}

std::vector<Frame> ModuleNames::FramesAt(uint64_t address) {
  std::vector<Frame> frames;
  if (lines_ != nullptr) frames = lines_->Find(address - dwarf_bias_);
  if (frames.empty()) frames.emplace_back();
  if (const std::vector<const char*> aliases = symbols_.FindAll(address); !aliases.empty()) {
    Frame& outermost = frames.back();
    outermost.symbols.insert(outermost.symbols.end(), aliases.begin(), aliases.end());
    // DWARF gives a C++ function with internal linkage only its bare name.
    std::string& name = outermost.mangled_name;
    if (name.empty() || (IsMangled(aliases[0]) && !IsMangled(name))) name = aliases[0];
  }
  for (Frame& frame : frames) {
    frame.full_name = Printable(Demangle(frame.mangled_name));
    frame.function = Printable(ShortName(frame.mangled_name, frame.file));
    frame.mangled_name = Printable(frame.mangled_name);
    frame.symbols = EverySpelling(frame.symbols);
    frame.file = Printable(frame.file);
  }
  return frames;
}

std::optional<ModuleNames::Symbol> ModuleNames::VariableAt(uint64_t address) {
  const auto* symbol = symbols_.Find(address);
  if (symbol == nullptr) return std::nullopt;
  return Symbol{Printable(ShortName(symbol->value, /*file=*/"")), symbol->start};
}

std::string ModuleNames::FieldAt(uint64_t first, uint64_t last) {
  const auto* symbol = symbols_.Find(first);
  if (symbol == nullptr || fields_ == nullptr) return "";
  const uint64_t start = symbol->start;
  return Printable(fields_->Find(start - dwarf_bias_, first - start, last - start));
}

const std::string& ModuleNames::debug_problem() const {
  return debug_problem_.empty() && lines_ != nullptr ? lines_->problem() : debug_problem_;
}

}  // namespace tidemark::cli
