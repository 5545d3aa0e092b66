#include "cli/symbols/symbolizer.h"

#include <absl/strings/str_cat.h>

#include "cli/files.h"
#include "cli/symbols/module_names.h"
#include "cli/symbols/ownership.h"
#include "cli/text.h"

namespace tidemark::cli {

struct Symbolizer::OpenModule {
  Module module;
  std::unique_ptr<ModuleNames> names;  // Null if no file of the same build was found.
  std::map<uint64_t, std::vector<Frame>> frames;
  bool has_debug_note = false;
};

Symbolizer::Symbolizer(std::vector<std::string> debug_places) : finder_(std::move(debug_places)) {}

Symbolizer::~Symbolizer() = default;

Symbolizer::OpenModule& Symbolizer::Open(const Module& module) {
  auto& open = modules_[absl::StrCat(module.build_id, " ", module.size, " ", module.mtime, " ",
                                     module.path)];
  if (open != nullptr) return *open;
  open = std::make_unique<OpenModule>();
  open->module = module;
  if (module.path.empty()) return *open;
  const ModuleFinder::Result found = finder_.Find(module);
  if (!found.path.empty()) {
    open->names = std::make_unique<ModuleNames>(found.path);
  } else {
    notes_.push_back(absl::StrCat(
        Printable(module.path), " ", found.problem, ", so its frames have no names. Point ",
        "--debug-dir at the original or its debug file",
        module.build_id.empty() ? "" : " (build id " + module.build_id + ")", "."));
  }
  return *open;
}

const std::vector<Frame>& Symbolizer::FramesAt(OpenModule& open, uint64_t return_address) {
  std::vector<Frame>& frames = open.frames[return_address];
  if (!frames.empty()) return frames;
  // Subtract one to land in the call: a return address may belong to the next statement or
  // function.
  frames = open.names != nullptr ? open.names->FramesAt(return_address - 1) : std::vector<Frame>(1);
  for (Frame& frame : frames) {
    frame.module = Printable(open.module.path);
    frame.build_id = open.module.build_id;
    frame.address = return_address;
    frame.unreadable = open.names == nullptr && !frame.module.empty();
    frame.ownership = OwnershipOf(frame, open.names != nullptr && open.names->is_extension());
    // These end most stacks, and must not keep the stacks of two builds apart. Rust's main has no
    // line.
    const bool is_start = frame.ownership == Ownership::kEntryPoint ||
                          (frame.function == "main" && open.names->is_rust());
    const std::string place = is_start ? frame.full_name
                                       : absl::StrCat(frame.full_name, "\n", frame.Place(),
                                                      frame.file.empty() ? frame.build_id : "");
    frame.identity = identities_.emplace(place, identities_.size()).first->second;
  }
  NoteDebugProblem(open);
  return frames;
}

void Symbolizer::NoteDebugProblem(OpenModule& open) {
  if (open.has_debug_note || open.names == nullptr || open.names->debug_problem().empty()) return;
  open.has_debug_note = true;
  notes_.push_back(Printable(absl::StrCat(
      open.module.path, " has debug information that cannot be read, so its frames may lack ",
      "names or lines: ", open.names->debug_problem(), ".")));
}

Symbolizer::Variable Symbolizer::NameVariable(const Report& report, const Address& address) {
  if (!address.module) return {Hexadecimal(address.value), Hexadecimal(address.value)};
  const OpenModule& open = Open(report.modules[*address.module]);
  const auto symbol = open.names != nullptr ? open.names->VariableAt(address.value) : std::nullopt;
  const std::string place = Printable(BaseName(open.module.path)) + "+" +
                            Hexadecimal(symbol ? symbol->start : address.value);
  return {symbol ? symbol->name : place, place + " " + open.module.build_id};
}

std::string Symbolizer::NameField(const Report& report, const Address& first, const Address& last) {
  if (!first.module) return "";
  const OpenModule& open = Open(report.modules[*first.module]);
  return open.names != nullptr ? open.names->FieldAt(first.value, last.value) : "";
}

}  // namespace tidemark::cli
