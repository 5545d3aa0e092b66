#ifndef TIDEMARK_CLI_SYMBOLS_SYMBOLIZER_H_
#define TIDEMARK_CLI_SYMBOLS_SYMBOLIZER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cli/report/report.h"
#include "cli/symbols/frame.h"
#include "cli/symbols/module_finder.h"

namespace tidemark::cli {

// Turns reports' addresses into names. Each module is opened once, when it is first needed.
class Symbolizer {
 public:
  explicit Symbolizer(std::vector<std::string> debug_places);
  ~Symbolizer();

  // The calls at a return address, innermost first. `module` is null for code outside any file.
  const std::vector<Frame>& NameCalls(const Module* module, uint64_t return_address) {
    return FramesAt(Open(module != nullptr ? *module : Module()), return_address);
  }

  struct Variable {
    std::string name;      // Without a symbol, the module and address of the word itself.
    std::string identity;  // Tells apart static variables of one name.
  };
  Variable NameVariable(const Report& report, const Address& address);
  // The field that has both words, which lie in one variable. Empty if it is unknown.
  std::string NameField(const Report& report, const Address& first, const Address& last);

  // A sentence for each module that was needed and could not be read, in whole or in part.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct OpenModule;

  OpenModule& Open(const Module& module);
  const std::vector<Frame>& FramesAt(OpenModule& module, uint64_t return_address);
  void NoteDebugProblem(OpenModule& open);

  ModuleFinder finder_;
  std::map<std::string, std::unique_ptr<OpenModule>> modules_;
  std::map<std::string, size_t> identities_;
  std::vector<std::string> notes_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_SYMBOLIZER_H_
