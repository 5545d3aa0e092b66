#include "cli/text.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cwchar>
#include <cwctype>

namespace tidemark::cli {
namespace {

bool ReordersText(wchar_t c) {
  return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

std::string Printable(const std::string& bytes) {
  std::string text;
  for (size_t at = 0; at < bytes.size();) {
    std::mbstate_t state{};
    wchar_t c = 0;
    const size_t size = std::mbrtowc(&c, &bytes[at], bytes.size() - at, &state);
    if (size <= bytes.size() - at && std::iswprint(c) && !ReordersText(c)) {
      text.append(bytes, at, size);
      at += size;
    } else {
      absl::StrAppendFormat(&text, "\\x%02x", static_cast<unsigned char>(bytes[at++]));
    }
  }
  return text;
}

std::string ReadableBytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrFormat("%d B", bytes);
  const char* prefix = "KMGTPE";
  double amount = static_cast<double>(bytes) / 1024;
  for (; amount >= 1023.95; amount /= 1024) ++prefix;
  return absl::StrFormat("%.1f %ciB", amount, *prefix);
}

std::string ReadableDuration(uint64_t microseconds) {
  if (microseconds < 1000) return absl::StrFormat("%d us", microseconds);
  if (microseconds >= 999'950) return ReadableTime((microseconds + 50) / 1000);
  return absl::StrFormat("%.1f ms", static_cast<double>(microseconds) / 1000);
}

std::string ReadableTime(uint64_t milliseconds) {
  const uint64_t seconds = milliseconds / 1000;
  if (seconds == 0) return absl::StrFormat("%d ms", milliseconds);
  if (seconds < 120) return absl::StrFormat("%.1f s", static_cast<double>(milliseconds) / 1000);
  if (seconds < 3600) return absl::StrFormat("%d min %02d s", seconds / 60, seconds % 60);
  const uint64_t hours = seconds / 3600;
  if (hours < 48) return absl::StrFormat("%d h %02d min", hours, seconds / 60 % 60);
  return absl::StrFormat("%d d %02d h %02d min", hours / 24, hours % 24, seconds / 60 % 60);
}

std::string Count(uint64_t count, const std::string& noun) {
  std::string digits = std::to_string(count);
  for (size_t at = digits.size(); at > 3;) digits.insert(at -= 3, 1, ',');
  const char* plural = noun.ends_with('s') ? "es" : "s";
  return digits + " " + noun + (count == 1 ? "" : plural);
}

std::string Hexadecimal(uint64_t address) { return absl::StrFormat("0x%x", address); }

}  // namespace tidemark::cli
