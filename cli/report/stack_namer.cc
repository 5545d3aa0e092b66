#include "cli/report/stack_namer.h"

#include "cli/files.h"

namespace tidemark::cli {

StackNamer::StackNamer(Symbolizer& symbolizer, const Report& report)
    : symbolizer_(symbolizer), report_(report), calls_(report.frames.size()) {
  for (const Module& module : report.modules) {
    is_our_module_.push_back(BaseName(module.path).starts_with("libtidemark.so"));
  }
}

const std::vector<Frame>& StackNamer::CallsAt(uint32_t frame) {
  if (calls_[frame] == nullptr) {
    const Address& address = report_.frames[frame];
    const Module* module = address.module ? &report_.modules[*address.module] : nullptr;
    calls_[frame] = &symbolizer_.NameCalls(module, address.value);
  }
  return *calls_[frame];
}

Stack StackNamer::Name(const Report::Site& site) {
  scratch_.clear();
  for (uint32_t frame : site.stack) {
    if (scratch_.empty()) {
      const std::optional<size_t> module = report_.frames[frame].module;
      if (module && is_our_module_[*module]) continue;
    }
    for (const Frame& call : CallsAt(frame)) scratch_.push_back(&call);
  }
  return scratch_;
}

}  // namespace tidemark::cli
