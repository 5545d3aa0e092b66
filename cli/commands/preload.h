#ifndef TIDEMARK_CLI_COMMANDS_PRELOAD_H_
#define TIDEMARK_CLI_COMMANDS_PRELOAD_H_

#include <optional>
#include <string>

namespace tidemark::cli {

enum class Library : bool { kPlain, kWithLibgc };

// The path of the library that was built or installed with this executable. Throws an Error
// that lists the places tried.
std::string FindLibrary(Library library = Library::kPlain);

// Puts the library first in this process's LD_PRELOAD, for the programs that it starts.
void Preload(const std::string& library);

// Why the loader will not preload `library` into `program`, or nullopt if no reason is known.
// `program` is looked up in PATH.
std::optional<std::string> WhyNotPreloadable(const std::string& program,
                                             const std::string& library);

// Why Tidemark's collector will not take libgc's place in `program` itself, or nullopt if it will.
// Call it before Preload.
std::optional<std::string> WhyLibgcStays(const std::string& program);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_COMMANDS_PRELOAD_H_
