#include "shim/environment.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>

// The loader's. Weak, to keep that out of the list of needed libraries.
extern "C" [[gnu::weak]] void* __libc_stack_end;  // NOLINT(readability-identifier-naming)

namespace tidemark {

namespace {

char** Variables() {
  if (environ != nullptr) return environ;
  // libc has not started yet. The kernel left argc, the arguments and a null on the stack.
  auto** start = static_cast<char**>(__libc_stack_end);
  return start + AddressOf(start[0]) + 2;
}

bool IsNamed(std::string_view assignment, std::string_view name) {
  return assignment.size() > name.size() && assignment.starts_with(name) &&
         assignment[name.size()] == '=';
}

}  // namespace

std::string_view TrustedVariable(std::string_view name) {
  if (getauxval(AT_SECURE) != 0) return {};
  for (char** variable = Variables(); *variable != nullptr; ++variable) {
    if (IsNamed(*variable, name)) return *variable + name.size() + 1;
  }
  return {};
}

void SetVariable(std::string_view assignment, MetadataArena& memory) {
  const std::string_view name(assignment.data(), assignment.find('='));
  char** const first = Variables();
  char** end = first;
  while (*end != nullptr) ++end;
  char* text = memory.NewArray<char>(assignment.size() + 1);
  char** variables = memory.NewArray<char*>(end - first + 2);
  if (text == nullptr || variables == nullptr) return;
  std::copy(assignment.begin(), assignment.end(), text);
  *std::remove_copy_if(first, end, variables,
                       [&](const char* each) { return IsNamed(each, name); }) = text;
  environ = variables;
}

}  // namespace tidemark
