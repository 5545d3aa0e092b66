#ifndef TIDEMARK_CLI_REPORT_REPORT_VALUES_H_
#define TIDEMARK_CLI_REPORT_REPORT_VALUES_H_

#include <string>
#include <vector>

#include "cli/report/json_input.h"
#include "cli/report/tally.h"

// The kinds of value that occur throughout a report file. Each rejects a value of another kind.
namespace tidemark::cli {

bool IsHexadecimal(const std::string& text);

std::string ReadBytes(const JsonValue& value);  // Undoes the file's %XX escapes.
std::string ReadText(const JsonValue& value);   // The same, made printable.
uint64_t ReadHexadecimal(const JsonValue& value);
Tally ReadTally(const JsonValue& value);

template <typename Read>
auto ReadList(const JsonValue& list, Read read, size_t limit = SIZE_MAX) {
  const size_t size = list.Size(limit);
  std::vector<decltype(read(list))> entries;
  entries.reserve(size);
  for (size_t i = 0; i < size; ++i) entries.push_back(read(list.At(i)));
  return entries;
}

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_REPORT_VALUES_H_
