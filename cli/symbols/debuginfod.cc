#include "cli/symbols/debuginfod.h"

#include <absl/strings/escaping.h>
#include <elfutils/libdwfl.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "cli/files.h"
#include "cli/symbols/elf_file.h"

namespace tidemark::cli {

bool HasDebuginfodServers() {
  const char* urls = std::getenv("DEBUGINFOD_URLS");
  return urls != nullptr && *urls != '\0';
}

std::string FetchFromDebuginfod(const std::string& build_id) {
  // The client is reached through libdw's searches, which take a module. This one is only an id.
  const Dwfl_Callbacks callbacks = {};
  const std::unique_ptr<Dwfl, decltype(&dwfl_end)> session(dwfl_begin(&callbacks), &dwfl_end);
  Dwfl_Module* module = dwfl_report_module(session.get(), "", /*start=*/0, /*end=*/1);
  const std::string id = absl::HexStringToBytes(build_id);
  if (dwfl_module_report_build_id(module, reinterpret_cast<const unsigned char*>(id.data()),
                                  id.size(), /*vaddr=*/0) != 0) {
    return "";
  }
  for (const bool wants_debug_file : {true, false}) {
    char* name = nullptr;
    Elf* elf = nullptr;
    const Descriptor file(
        wants_debug_file
            ? dwfl_standard_find_debuginfo(module, nullptr, "", 0, nullptr, nullptr, 0, &name)
            : dwfl_build_id_find_elf(module, nullptr, "", 0, &name, &elf));
    elf_end(elf);
    std::free(name);
    std::string path = PathOfOpenFile(file.number());
    if (ElfFile(path).BuildId() == build_id) return path;
  }
  return "";
}

std::string PathOfOpenFile(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

}  // namespace tidemark::cli
