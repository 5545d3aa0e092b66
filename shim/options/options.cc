#include "shim/options/options.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>

namespace tidemark {
namespace {

constexpr std::string_view kValidOptions =
    "; valid options: leaks=off|report|reclaim, interval=SECONDS, output=PATH, suppressions=PATH, "
    "frames=1..256, skip_children=SECONDS, max_reports=N, marking=auto|snapshot|stopped, "
    "verify=0|1, log=0|1";
constexpr std::string_view kSpace = " \t\r\n";

// std::string_view::substr can throw, which would pull in libstdc++.
std::string_view Head(std::string_view text, size_t size) {
  return {text.data(), std::min(size, text.size())};
}

std::string_view After(std::string_view text, size_t position) {
  text.remove_prefix(position < text.size() ? position + 1 : text.size());
  return text;
}

std::string_view Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  const size_t size = text.find_last_not_of(kSpace) + 1;
  const size_t backslashes = size - (Head(text, size).find_last_not_of('\\') + 1);
  return Head(text, size + backslashes % 2);  // An escaped space stays.
}

size_t FindSeparator(std::string_view text) {
  size_t at = 0;
  while (at < text.size() && text[at] != ',') at += text[at] == '\\' ? 2 : 1;
  return at;
}

template <typename Choice>
bool ParseChoice(std::string_view value, std::initializer_list<std::string_view> names,
                 Choice& choice) {
  const auto* found = std::find(names.begin(), names.end(), value);
  if (found == names.end()) return false;
  choice = static_cast<Choice>(found - names.begin());
  return true;
}

// strtod would follow the host's locale.
bool ParseSeconds(std::string_view value, int64_t least, int64_t& nanoseconds) {
  constexpr int64_t kSecond = 1'000'000'000;
  const size_t point = value.find('.');
  const std::string_view whole = Head(value, point);
  const std::string_view fraction = After(value, point);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (whole.size() > 9 || !std::all_of(whole.begin(), whole.end(), is_digit) ||
      !std::all_of(fraction.begin(), fraction.end(), is_digit)) {
    return false;
  }
  int64_t total = 0;
  for (char digit : whole) total = total * 10 + (digit - '0') * kSecond;
  int64_t unit = kSecond;
  for (char digit : fraction) total += (digit - '0') * (unit /= 10);
  if (total < least || whole.size() + fraction.size() == 0) return false;
  nanoseconds = total;
  return true;
}

bool ParseCount(std::string_view value, size_t least, size_t most, size_t& count) {
  size_t parsed = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), parsed);
  if (error != std::errc() || end != value.end() || parsed < least || parsed > most) return false;
  count = parsed;
  return true;
}

bool ParsePath(std::string_view value, Options::Path& path) {
  if (value.empty() || value.size() >= path.size()) return false;
  size_t size = 0;
  for (size_t at = 0; at < value.size(); ++at) {
    if (value[at] == '\\' && at + 1 < value.size()) ++at;
    path[size++] = value[at];
  }
  path[size] = '\0';
  return true;
}

// Returns an error message, or "" on success.
std::string_view Apply(std::string_view key, std::string_view value, Options& options) {
  bool valid = false;
  if (key == "leaks") {
    valid = ParseChoice(value, {"off", "report", "reclaim"}, options.leaks);
  } else if (key == "interval") {
    valid = ParseSeconds(value, /*least=*/1, options.interval_ns);
  } else if (key == "skip_children") {
    valid = ParseSeconds(value, /*least=*/0, options.skip_children_ns);
  } else if (key == "frames") {
    valid = ParseCount(value, 1, Options::kMaxFrames, options.frames);
  } else if (key == "max_reports") {
    valid = ParseCount(value, 0, INT32_MAX, options.max_reports);
  } else if (key == "output") {
    valid = ParsePath(value, options.output);
  } else if (key == "suppressions") {
    valid = ParsePath(value, options.suppressions);
  } else if (key == "marking") {
    valid = ParseChoice(value, {"auto", "snapshot", "stopped"}, options.marking);
  } else if (key == "verify") {
    valid = ParseChoice(value, {"0", "1"}, options.verify);
  } else if (key == "log") {
    valid = ParseChoice(value, {"0", "1"}, options.log);
  } else {
    return "unknown option";
  }
  return valid ? "" : "bad value in option";
}

void Complain(std::string_view problem, std::string_view option, OptionErrorSink sink,
              void* context) {
  std::array<char, 500> line;
  size_t size = 0;
  for (std::string_view part : std::initializer_list<std::string_view>{
           problem, " '", Head(option, 100), "'", kValidOptions}) {
    for (char c : part) line[size++] = static_cast<unsigned char>(c) < ' ' ? '?' : c;
  }
  sink({line.data(), size}, context);
}

}  // namespace

bool ParseOptions(std::string_view text, Options& options, OptionErrorSink sink, void* context) {
  if (text.size() > Options::kMaxTextBytes) {
    Complain("more than 16384 bytes of options, from", text, sink, context);
    return false;
  }
  bool all_valid = true;
  while (!text.empty()) {
    const size_t separator = FindSeparator(text);
    const std::string_view option = Trim(Head(text, separator));
    text = After(text, separator);
    if (option.empty()) continue;
    const size_t equals = option.find('=');
    const std::string_view problem =
        Apply(Trim(Head(option, equals)), Trim(After(option, equals)), options);
    if (problem.empty()) continue;
    Complain(problem, option, sink, context);
    all_valid = false;
  }
  return all_valid;
}

}  // namespace tidemark
