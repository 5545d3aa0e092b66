#include "cli/symbols/ownership.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <initializer_list>

#include "cli/files.h"
#include "cli/symbols/function_names.h"
#include "cli/symbols/rust_names.h"

namespace tidemark::cli {
namespace {

using Texts = std::initializer_list<const char*>;

bool StartsWithAny(const std::string& text, Texts words) {
  return std::any_of(words.begin(), words.end(), [&](auto word) { return text.starts_with(word); });
}

bool ContainsAny(const std::string& text, Texts words) {
  return std::any_of(words.begin(), words.end(),
                     [&](auto word) { return text.find(word) != std::string::npos; });
}

bool IsAllocatorWrapper(const Frame& frame) {
  if (frame.returns == Returns::kRawMemory) return true;
  // The allocators of PostgreSQL and Python, whatever their types.
  if (StartsWithAny(frame.function, {"palloc", "repalloc", "AllocSet", "MemoryContextAlloc",
                                     "PyMem_", "_PyMem_", "_PyObject_Arena"})) {
    return true;
  }
  if (frame.returns == Returns::kNoPointer) return false;
  const std::string name =
      absl::AsciiStrToLower(frame.function.substr(frame.function.rfind(':') + 1));
  return name.ends_with("alloc") || name.ends_with("allocate") ||
         ContainsAny(name, {"malloc", "calloc", "realloc", "alloc_zeroed", "memalign", "strdup",
                            "strndup", "memdup", "asprintf", "operator new"});
}

// The C and C++ runtimes, and the inline functions of system headers, Python.h and jni.h.
bool IsRuntime(const Frame& frame) {
  return StartsWithAny(frame.function, {"std::", "__gnu_cxx::", "tidemark::", "JNIEnv_::"}) ||
         StartsWithAny(frame.file, {"/usr/include/", "/usr/lib/gcc/"}) ||
         ContainsAny(frame.file, {"/include/c++/", "/include/python3"}) ||
         StartsWithAny(BaseName(frame.module),
                       {"libc.so", "libstdc++.so", "libc++.so", "libgcc_s.so", "ld-linux"});
}

// It is linked into the user's binary, so only a frame's symbol or file can tell. The symbol comes
// first: if a .dwo file is missing, the user's function has the file of a call inlined into it.
bool IsRustRuntime(const Frame& frame) {
  if (BaseName(frame.module).starts_with("libstd-")) return true;
  if (StartsWithAny(frame.function, {"__rust_", "__rdl_", "__rg_"})) return true;
  if (IsMangled(frame.mangled_name)) return IsRustStandardSymbol(frame.mangled_name);
  return frame.file.ends_with(".rs") &&
         (StartsWithAny(frame.file, {"/rustc/", "/rust/deps/", "/usr/src/rustc-"}) ||
          ContainsAny(frame.file, {"/lib/rustlib/src/", "/hashbrown-"}));
}

bool IsInterpreter(const Frame& frame) {
  const std::string name = BaseName(frame.module);
  return name == "python" || name == "java" ||
         StartsWithAny(name, {"python2", "python3", "libpython", "libjvm.so", "libjli.so"});
}

bool IsSystemLibrary(const Frame& frame) {
  return StartsWithAny(frame.module, {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"}) &&
         ContainsAny(BaseName(frame.module), {".so"});
}

}  // namespace

Ownership OwnershipOf(const Frame& frame, bool in_extension) {
  if (frame.module.empty()) return Ownership::kGeneratedCode;
  if (frame.function == "_start") return Ownership::kEntryPoint;
  if (IsRuntime(frame) || IsRustRuntime(frame)) return Ownership::kRuntime;
  if (IsAllocatorWrapper(frame)) return Ownership::kAllocatorWrapper;
  // Before the test for extensions, since Python has the entry points of its built-in modules.
  if (IsInterpreter(frame)) return Ownership::kSystem;
  return IsSystemLibrary(frame) && !in_extension ? Ownership::kSystem : Ownership::kUser;
}

}  // namespace tidemark::cli
