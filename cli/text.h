#ifndef TIDEMARK_CLI_TEXT_H_
#define TIDEMARK_CLI_TEXT_H_

#include <cstdint>
#include <string>

namespace tidemark::cli {

// Writes control characters, direction overrides and invalid UTF-8 as \xNN. Every name from a
// report or a binary goes through here before any format sees it.
std::string Printable(const std::string& bytes);

std::string ReadableBytes(uint64_t bytes);            // "1.5 MiB"
std::string ReadableDuration(uint64_t microseconds);  // "2.5 ms"
std::string ReadableTime(uint64_t milliseconds);
std::string Count(uint64_t count, const std::string& noun);  // "1 block", "1,024 blocks"
std::string Hexadecimal(uint64_t address);                   // "0x1f"

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_TEXT_H_
