#ifndef TIDEMARK_CLI_SYMBOLS_FUNCTION_NAMES_H_
#define TIDEMARK_CLI_SYMBOLS_FUNCTION_NAMES_H_

#include <string>

namespace tidemark::cli {

// Whether the symbol starts as those of C++ and Rust do.
bool IsMangled(const std::string& symbol);

// Demangles a C++ or Rust symbol, and leaves any other as it is.
std::string DemangleExactly(const std::string& symbol);

// Demangles a C++ or Rust symbol. Any other name only loses what the compiler or linker added:
// "parse.part.0" becomes "parse", and "fopen@@GLIBC_2.2.5" becomes "fopen".
std::string Demangle(const std::string& symbol);

// Drops the return type, parameters and template arguments of a demangled C++ name:
// "void std::vector<int, std::allocator<int> >::resize(long)" is "std::vector<>::resize".
std::string Shorten(const std::string& name);

// Demangles and shortens by the rules of the symbol's language. The source file, which may be
// empty, tells the language of a name that is not mangled.
std::string ShortName(const std::string& symbol, const std::string& file);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_FUNCTION_NAMES_H_
