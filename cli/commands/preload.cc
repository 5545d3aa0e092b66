#include "cli/commands/preload.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <vector>

#include "cli/error.h"
#include "cli/files.h"
#include "cli/symbols/elf_file.h"

namespace tidemark::cli {
namespace {

constexpr int kMaxInterpreters = 4;  // The kernel's limit on scripts that run scripts.

void Prepend(const char* variable, const std::string& entry) {
  const char* rest = std::getenv(variable);
  setenv(variable, (rest == nullptr || *rest == '\0' ? entry : entry + ":" + rest).c_str(), 1);
}

std::string FindInPath(const std::string& program) {
  if (program.find('/') != std::string::npos) return program;
  const char* search = std::getenv("PATH");
  for (absl::string_view directory : absl::StrSplit(search ? search : "/bin:/usr/bin", ':')) {
    std::string path = absl::StrCat(directory.empty() ? "." : directory, "/", program);
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return "";
}

std::optional<std::string> InterpreterOf(const std::string& script) {
  std::array<char, 256> start{};
  const Descriptor file = OpenRegularFile(script);
  if (read(file.number(), start.data(), start.size() - 1) < 2 || start[0] != '#' ||
      start[1] != '!') {
    return std::nullopt;
  }
  const std::vector<std::string> words =
      absl::StrSplit(&start[2], absl::ByAnyChar(" \t\n"), absl::SkipEmpty());
  return words.empty() ? std::nullopt : std::optional(words[0]);
}

// For a script, its interpreter.
std::string FindExecutable(const std::string& program) {
  std::string path = FindInPath(program);
  for (int i = 0; i < kMaxInterpreters; ++i) path = InterpreterOf(path).value_or(path);
  return path;
}

// The lines of ldd: "NAME => PATH (ADDRESS)" for each library that the program loads at its start.
std::vector<std::string> ListLibraries(const std::string& path) {
  setenv("TIDEMARK_PROGRAM", path.c_str(), 1);
  const std::unique_ptr<FILE, decltype(&pclose)> ldd(
      popen("/usr/bin/ldd -- \"$TIDEMARK_PROGRAM\" 2>/dev/null", "re"), pclose);
  unsetenv("TIDEMARK_PROGRAM");
  if (ldd == nullptr) throw SystemError("cannot run ldd");
  return absl::StrSplit(
      ReadFile(absl::StrCat("/proc/self/fd/", fileno(ldd.get())), /*max_bytes=*/16 << 20), '\n');
}

// Every build of libgc reads this variable, so even a stripped one has its name.
bool ContainsLibgc(const std::string& path) {
  const ElfFile file(path);
  size_t size = 0;
  const char* bytes = file.is_valid() ? elf_rawfile(file.elf(), &size) : nullptr;
  return std::string_view(bytes, size).find("GC_FULL_FREQUENCY") != std::string_view::npos;
}

// The loader ignores LD_PRELOAD in a program that gains privileges.
const char* PrivilegeOf(const std::string& path) {
  struct stat file;
  struct statvfs mount;
  if (stat(path.c_str(), &file) != 0 || statvfs(path.c_str(), &mount) != 0 ||
      (mount.f_flag & ST_NOSUID) != 0) {
    return nullptr;
  }
  if ((file.st_mode & S_ISUID) != 0 && file.st_uid != getuid()) return "is setuid";
  if ((file.st_mode & S_ISGID) != 0 && file.st_gid != getgid()) return "is setgid";
  if (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0) {
    return "has file capabilities";
  }
  return nullptr;
}

}  // namespace

std::string FindLibrary(Library library) {
  const auto directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const auto libraries = directory.parent_path() / "lib";
  utsname system;
  uname(&system);
  const auto multiarch = libraries / absl::StrCat(system.machine, "-linux-gnu");
  const char* name = library == Library::kPlain ? "libtidemark.so" : "libtidemark-gc.so";
  std::vector<std::filesystem::path> paths = {directory / name};
  for (const char* installed : library == Library::kPlain
                                   ? std::vector{"libtidemark.so.0", name}
                                   : std::vector{"tidemark/libtidemark-gc.so"})
    paths.insert(paths.end(), {libraries / installed, multiarch / installed});
  for (const auto& path : paths) {
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  throw Error(absl::StrCat("cannot find ", name, " in ", directory.string(), ", ",
                           libraries.string(), " or ", multiarch.string()));
}

void Preload(const std::string& library) {
  if (library.find_first_of(":;") != std::string::npos) {
    throw Error("the loader cannot preload " + library + ": move it to a path without ':' or ';'");
  }
  // The loader splits LD_PRELOAD at spaces but not LD_LIBRARY_PATH, so a directory with a space in
  // its name goes into the latter.
  const bool has_space = library.find(' ') != std::string::npos;
  if (has_space) Prepend("LD_LIBRARY_PATH", DirectoryName(library));
  Prepend("LD_PRELOAD", has_space ? BaseName(library) : library);
}

std::optional<std::string> WhyNotPreloadable(const std::string& program,
                                             const std::string& library) {
  const std::string path = FindExecutable(program);
  const ElfFile file(path);
  if (file.is_valid() && !file.SameArchitectureAs(ElfFile(library))) {
    return path + " is built for another architecture";
  }
  if (file.is_valid() && !file.HasInterpreter() && !BaseName(path).starts_with("ld-linux")) {
    return path + " is statically linked";
  }
  if (const char* privilege = PrivilegeOf(path)) return path + " " + privilege;
  return std::nullopt;
}

std::optional<std::string> WhyLibgcStays(const std::string& program) {
  const std::string path = FindExecutable(program);
  if (!ElfFile(path).is_valid()) return std::nullopt;
  std::vector<std::string> files = {path};
  bool loads_libgc = false;
  for (const std::string& line : ListLibraries(path)) {
    const std::pair<std::string, std::string> library =
        absl::StrSplit(line, absl::MaxSplits(" => ", 1));
    loads_libgc |= library.first == "\tlibgc.so.1";
    files.push_back(library.second.substr(0, library.second.rfind(" (")));
  }
  if (loads_libgc) files.resize(1);
  if (const auto found = std::ranges::find_if(files, ContainsLibgc); found != files.end())
    return *found + " has libgc linked in statically, so it cannot be replaced";
  if (loads_libgc) return std::nullopt;
  return path +
         " does not use libgc, so --libgc serves only its plugins and the programs that it starts";
}

}  // namespace tidemark::cli
