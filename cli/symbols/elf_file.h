#ifndef TIDEMARK_CLI_SYMBOLS_ELF_FILE_H_
#define TIDEMARK_CLI_SYMBOLS_ELF_FILE_H_

#include <libelf.h>

#include <memory>
#include <string>

#include "cli/files.h"

namespace tidemark::cli {

// Answers questions about an ELF file from its headers, without loading its symbols.
class ElfFile {
 public:
  explicit ElfFile(const std::string& path);

  // False if the file is missing, unreadable or not ELF. The other queries then give false or "".
  bool is_valid() const { return elf_kind(elf_.get()) == ELF_K_ELF; }
  Elf* elf() const { return elf_.get(); }
  std::string BuildId() const;  // Lower-case hexadecimal.
  bool HasDebugInformation() const;
  bool HasInterpreter() const;
  bool SameArchitectureAs(const ElfFile& other) const;

 private:
  Descriptor file_;
  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
};

// Says which compressed debug section cannot be unpacked and why, or gives "". libdw passes over
// such a section in silence.
std::string FindUnreadableSection(Elf* elf);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_ELF_FILE_H_
