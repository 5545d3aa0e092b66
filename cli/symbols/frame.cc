#include "cli/symbols/frame.h"

#include "cli/files.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

std::string ModuleAndAddress(const Frame& frame) {
  return (frame.module.empty() ? "" : BaseName(frame.module) + "+") + Hexadecimal(frame.address);
}

// The best caller of stack[callee] that is in the same module and has a name, or else `callee`.
size_t FindNamedCaller(const Stack& stack, size_t callee) {
  size_t best = callee;
  Ownership best_ownership = Ownership::kEntryPoint;
  for (size_t position = callee + 1; position < stack.size(); ++position) {
    const Frame& caller = *stack[position];
    if (caller.ownership <= best_ownership || caller.function.empty()) continue;
    if (caller.module != stack[callee]->module) continue;
    best = position;
    best_ownership = caller.ownership;
  }
  return best;
}

}  // namespace

std::string Frame::Name() const { return function.empty() ? ModuleAndAddress(*this) : function; }

std::string Frame::Place() const {
  return file.empty() ? ModuleAndAddress(*this) : file + ":" + std::to_string(line);
}

size_t FindOwnFrame(const Stack& stack) {
  if (stack.empty()) return 0;
  size_t best = 0;
  for (size_t at = 1; at < stack.size() && stack[best]->ownership != Ownership::kUser; ++at) {
    if (stack[at]->ownership > stack[best]->ownership) best = at;
  }
  return stack[best]->function.empty() ? FindNamedCaller(stack, best) : best;
}

}  // namespace tidemark::cli
