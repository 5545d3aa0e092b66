#include "cli/formats/json_writer.h"

#include <absl/strings/str_format.h>

#include <array>
#include <charconv>

namespace tidemark::cli {

void JsonWriter::Real(std::string_view key, double number) {
  std::array<char, 32> digits;
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  Raw(key, {digits.data(), static_cast<size_t>(end - digits.data())});
}

void JsonWriter::Raw(std::string_view key, std::string_view json) {
  constexpr size_t kFlushBytes = 1 << 16;
  if (buffer_.size() > kFlushBytes) {
    sink_(buffer_);
    buffer_.clear();
  }
  if (!std::exchange(is_first_, false)) buffer_ += lines_ ? "," : ", ";
  if (lines_) buffer_.append("\n").append(depth_, ' ');
  if (key.data() != nullptr) buffer_.append(Quote(key)).append(": ");
  buffer_ += json;
}

std::string JsonWriter::Quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (static_cast<unsigned char>(c) < ' ') {
      absl::StrAppendFormat(&quoted, "\\u%04x", static_cast<int>(c));
    } else {
      quoted += c;
    }
  }
  quoted += '"';
  return quoted;
}

}  // namespace tidemark::cli
