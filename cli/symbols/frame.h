#ifndef TIDEMARK_CLI_SYMBOLS_FRAME_H_
#define TIDEMARK_CLI_SYMBOLS_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tidemark::cli {

// A function's return type according to its debug information. Used to recognise malloc wrappers.
enum class Returns : uint8_t {
  kUnknown,
  kNoPointer,
  kPointer,
  kRawMemory,  // It takes an integer and returns void*, as malloc does.
};

// Whose code a frame is. Later values are more likely to be what the user would edit.
enum class Ownership : uint8_t {
  kEntryPoint,     // _start.
  kRuntime,        // The standard library of C, C++ or Rust.
  kGeneratedCode,  // Outside any file, as a JIT compiler's output is.
  kAllocatorWrapper,
  kSystem,  // A system library, the Python interpreter or the JVM.
  kUser,    // All else, including Python extensions and JNI libraries wherever they are installed.
};

// One call in a stack. A return address gives several if calls were inlined. All text is printable.
struct Frame {
  std::string function;              // Shortened. Empty if unknown.
  std::string full_name;             // With parameters and template arguments.
  std::string mangled_name;          // What those two were made from.
  std::vector<std::string> symbols;  // Every name that the file has for it, for suppressions.
  std::string file;                  // Empty if unknown.
  int line = 0;
  bool inlined = false;  // Into the next frame.
  Returns returns = Returns::kUnknown;
  Ownership ownership = Ownership::kRuntime;

  std::string module;  // Empty for code outside any file.
  std::string build_id;
  uint64_t address = 0;     // The return address, as in the module's file.
  bool unreadable = false;  // The module is missing or has changed.

  size_t identity = 0;  // Equal for frames that name the same place, in any process.

  std::string Name() const;   // The function, or else the module and address.
  std::string Place() const;  // The file and line, or else the module and address.
};

// Innermost first. The Symbolizer owns the frames.
using Stack = std::vector<const Frame*>;

// The index of the frame that the user would most likely edit: the innermost of those with the
// highest Ownership. If that is only an address, a caller in its module that has a name is taken
// instead. Gives 0 for an empty stack.
size_t FindOwnFrame(const Stack& stack);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_FRAME_H_
