#include "cli/symbols/elf_file.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>

#include <map>

namespace tidemark::cli {
namespace {

constexpr GElf_Word kZstdCompression = 2;  // ELFCOMPRESS_ZSTD, which glibc 2.36 does not define.

// By name. An old way to compress them renames ".debug_info" to ".zdebug_info".
std::map<std::string, Elf_Scn*> DebugSections(Elf* elf) {
  std::map<std::string, Elf_Scn*> sections;
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return sections;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const char* text = elf_strptr(elf, names, header.sh_name);
    const std::string name = text != nullptr ? text : "";
    if (name.starts_with(".debug_") || name.starts_with(".zdebug_")) sections[name] = section;
  }
  return sections;
}

}  // namespace

ElfFile::ElfFile(const std::string& path) : file_(OpenRegularFile(path)), elf_(nullptr, &elf_end) {
  elf_version(EV_CURRENT);
  if (file_.is_open()) elf_.reset(elf_begin(file_.number(), ELF_C_READ_MMAP, nullptr));
}

std::string ElfFile::BuildId() const {
  const void* bytes = nullptr;
  const ssize_t size = is_valid() ? dwelf_elf_gnu_build_id(elf_.get(), &bytes) : 0;
  if (size <= 0) return "";
  return absl::BytesToHexString({static_cast<const char*>(bytes), static_cast<size_t>(size)});
}

bool ElfFile::HasDebugInformation() const {
  const auto sections = DebugSections(elf_.get());
  return sections.contains(".debug_info") || sections.contains(".zdebug_info");
}

bool ElfFile::HasInterpreter() const {
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(elf_.get(), i, &header) != nullptr; ++i) {
    if (header.p_type == PT_INTERP) return true;
  }
  return false;
}

bool ElfFile::SameArchitectureAs(const ElfFile& other) const {
  GElf_Ehdr ours, theirs;
  return gelf_getehdr(elf_.get(), &ours) != nullptr &&
         gelf_getehdr(other.elf_.get(), &theirs) != nullptr && ours.e_machine == theirs.e_machine &&
         ours.e_ident[EI_CLASS] == theirs.e_ident[EI_CLASS];
}

std::string FindUnreadableSection(Elf* elf) {
  for (const auto& [name, section] : DebugSections(elf)) {
    GElf_Chdr compression;
    if (gelf_getchdr(section, &compression) == nullptr) continue;
    if (elf_compress(section, /*type=*/0, /*flags=*/0) >= 0) continue;
    if (compression.ch_type != kZstdCompression) {
      return absl::StrCat(name, " is damaged (", elf_errmsg(-1), ")");
    }
    return name + " is compressed with zstd, which this libelf cannot unpack (use zlib, or " +
           "objcopy --decompress-debug-sections)";
  }
  return "";
}

}  // namespace tidemark::cli
