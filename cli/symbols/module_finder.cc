#include "cli/symbols/module_finder.h"

#include <absl/strings/str_cat.h>
#include <sys/stat.h>

#include <algorithm>

#include "cli/files.h"
#include "cli/symbols/debuginfod.h"
#include "cli/symbols/elf_file.h"

namespace tidemark::cli {
namespace {

bool IsSameBuild(const Module& module, const std::string& path, const ElfFile& file) {
  if (!file.is_valid() || file.BuildId() != module.build_id) return false;
  if (!module.build_id.empty()) return true;
  struct stat status;
  return stat(path.c_str(), &status) == 0 && status.st_mtime == module.mtime &&
         static_cast<uint64_t>(status.st_size) == module.size;
}

// Or else the last. The test unpacks the debug sections, so it is made only if there is a choice.
std::string FirstReadable(const std::vector<std::string>& paths) {
  return *std::find_if(paths.begin(), paths.end() - 1, [](const std::string& path) {
    return FindUnreadableSection(ElfFile(path).elf()).empty();
  });
}

}  // namespace

ModuleFinder::ModuleFinder(std::vector<std::string> places) : places_(std::move(places)) {
  for (const std::string& place : places_) {
    std::vector<std::string> paths = Glob(EscapeForGlob(place) + "/*");
    paths.push_back(place);
    for (const std::string& path : paths) {
      const std::string build_id = ElfFile(path).BuildId();
      if (!build_id.empty()) files_by_build_id_.emplace(build_id, path);
    }
  }
  places_.emplace_back("/usr/lib/debug");
}

std::vector<std::string> ModuleFinder::Candidates(const Module& module) const {
  std::vector<std::string> paths = {module.path};
  for (auto [at, end] = files_by_build_id_.equal_range(module.build_id); at != end; ++at) {
    paths.push_back(at->second);
  }
  for (const std::string& place : places_) {
    std::vector<std::string> names = {module.path, BaseName(module.path)};
    if (const std::string& id = module.build_id; !id.empty()) {
      names.push_back(absl::StrCat(".build-id/", id.substr(0, 2), "/", id.substr(2)));
    }
    for (const std::string& name : names) {
      paths.push_back(absl::StrCat(place, "/", name));
      paths.push_back(paths.back() + ".debug");
    }
  }
  return paths;
}

ModuleFinder::Result ModuleFinder::Find(const Module& module) const {
  std::vector<std::string> with_debug_information;
  std::string stripped;
  for (const std::string& path : Candidates(module)) {
    const ElfFile file(path);
    if (!IsSameBuild(module, path, file)) continue;
    if (file.HasDebugInformation()) {
      with_debug_information.push_back(path);
    } else if (stripped.empty()) {
      stripped = path;
    }
  }
  if (!with_debug_information.empty()) return {FirstReadable(with_debug_information), ""};
  // ModuleNames looks further for a stripped file's debug information, and asks debuginfod last.
  if (!stripped.empty()) return {stripped, ""};

  const bool exists = OpenRegularFile(module.path).is_open();
  const std::string problem =
      exists ? "has changed since the report was written" : "cannot be read";
  if (module.build_id.empty() || !HasDebuginfodServers()) return {"", problem};
  const std::string fetched = FetchFromDebuginfod(module.build_id);
  return {fetched, fetched.empty() ? problem + " and debuginfod did not supply it" : ""};
}

}  // namespace tidemark::cli
