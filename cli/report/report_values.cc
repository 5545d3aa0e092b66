#include "cli/report/report_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include <algorithm>

#include "cli/text.h"

namespace tidemark::cli {

bool IsHexadecimal(const std::string& text) {
  return text.size() % 2 == 0 && std::all_of(text.begin(), text.end(), absl::ascii_isxdigit);
}

std::string ReadBytes(const JsonValue& value) {
  const std::string text = value.String();
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      bytes += text[at];
      continue;
    }
    const std::string digits = text.substr(at + 1, 2);
    if (digits.empty() || !IsHexadecimal(digits)) value.Reject("expected two digits after %");
    bytes += absl::HexStringToBytes(digits);
    at += 2;
  }
  return bytes;
}

std::string ReadText(const JsonValue& value) { return Printable(ReadBytes(value)); }

uint64_t ReadHexadecimal(const JsonValue& value) {
  uint64_t number = 0;
  if (!absl::SimpleHexAtoi(value.String(), &number)) value.Reject("expected a hexadecimal address");
  return number;
}

Tally ReadTally(const JsonValue& value) {
  return {value["blocks"].Unsigned(), value["bytes"].Unsigned()};
}

}  // namespace tidemark::cli
