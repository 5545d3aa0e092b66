#ifndef TIDEMARK_CLI_SYMBOLS_DEBUGINFOD_H_
#define TIDEMARK_CLI_SYMBOLS_DEBUGINFOD_H_

#include <string>

// libdw has a debuginfod client. It asks the servers in DEBUGINFOD_URLS once its search on disk has
// failed, and keeps what it downloads in the cache that gdb uses.

namespace tidemark::cli {

bool HasDebuginfodServers();

// Downloads the debug file with this hexadecimal build id or, failing that, the binary. Returns its
// path in the cache, or "".
std::string FetchFromDebuginfod(const std::string& build_id);

// The path of a file that libdw has opened. It gives only a descriptor for a download.
std::string PathOfOpenFile(int descriptor);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_DEBUGINFOD_H_
