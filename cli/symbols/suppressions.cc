#include "cli/symbols/suppressions.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fnmatch.h>

#include "cli/error.h"
#include "cli/files.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;
constexpr size_t kMaxPatterns = 10'000;
constexpr size_t kMaxPatternBytes = 4096;
constexpr char kByteOrderMark[] = "\xEF\xBB\xBF";
constexpr char kNoBreakSpace[] = "\xC2\xA0";

std::string ToWildcard(absl::string_view pattern) {
  const char* before = absl::ConsumePrefix(&pattern, "^") ? "" : "*";
  const char* after = absl::ConsumeSuffix(&pattern, "$") ? "" : "*";
  return absl::StrCat(
      before, absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"?", "\\?"}, {"[", "\\["}}), after);
}

// A '#' inside a word, as in "{lambda#1}", does not start a comment.
absl::string_view WithoutComment(absl::string_view line) {
  if (absl::StartsWith(line, "#")) return "";
  return line.substr(0, std::min(line.find(" #"), line.find("\t#")));
}

}  // namespace

void Suppressions::AddLines(const std::string& name, const std::string& contents,
                            const std::function<void(const std::string&)>& complain) {
  if (contents.find('\0') != std::string::npos) {
    return complain(name + ": it holds zero bytes, as UTF-16 does; save it as UTF-8");
  }
  const std::string text = absl::StrReplaceAll(
      contents, {{kByteOrderMark, ""}, {kNoBreakSpace, " "}, {"\r\n", "\n"}, {"\r", "\n"}});
  int number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    const auto refuse = [&](const std::string& problem) {
      complain(absl::StrCat(name, ":", number, ": ", problem));
    };
    line = absl::StripAsciiWhitespace(WithoutComment(line));
    if (line.empty()) continue;
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    const absl::string_view pattern = absl::StripAsciiWhitespace(parts.second);
    if (absl::StripAsciiWhitespace(parts.first) != "leak" || pattern.empty()) {
      refuse(absl::StrCat("expected leak:PATTERN, found '", line.substr(0, 100), "'"));
    } else if (pattern.size() > kMaxPatternBytes) {
      refuse(absl::StrCat("beyond the limit of ", kMaxPatternBytes, " bytes in a pattern"));
    } else if (patterns_.size() == kMaxPatterns) {
      return refuse(absl::StrCat("beyond the limit of ", kMaxPatterns, " patterns"));
    } else {
      // Frame names have been through Printable, so the pattern must be escaped alike.
      const std::string printable = Printable(std::string{pattern});
      patterns_.push_back({printable, ToWildcard(printable)});
    }
  }
}

Suppressions Suppressions::Parse(const std::string& name, const std::string& contents) {
  Suppressions suppressions;
  suppressions.AddLines(name, contents, [](const std::string& problem) { throw Error(problem); });
  return suppressions;
}

Suppressions Suppressions::Read(const std::string& path) {
  return Parse(path, ReadFile(path, kMaxFileBytes));
}

Suppressions Suppressions::ParseSkippingBadLines(const std::string& name,
                                                 const std::string& contents,
                                                 std::vector<std::string>& notes) {
  Suppressions suppressions;
  suppressions.AddLines(name, contents, [&](const std::string& problem) {
    notes.push_back("Skipped in " + Printable(problem) + ".");
  });
  return suppressions;
}

const Suppressions::Pattern* Suppressions::MatchName(const std::string& name) {
  if (name.empty()) return nullptr;
  const auto [known, is_new] = name_matches_.try_emplace(name);
  if (!is_new) return known->second;
  for (const Pattern& pattern : patterns_) {
    if (fnmatch(pattern.wildcard.c_str(), name.c_str(), 0) == 0) return known->second = &pattern;
  }
  return nullptr;
}

const Suppressions::Pattern* Suppressions::MatchFrame(const Frame& frame) {
  const auto [known, is_new] = frame_matches_.try_emplace(&frame);
  if (!is_new) return known->second;
  for (const std::string* name : {&frame.function, &frame.full_name, &frame.file, &frame.module}) {
    if (const Pattern* match = MatchName(*name)) return known->second = match;
  }
  for (const std::string& symbol : frame.symbols) {
    if (const Pattern* match = MatchName(symbol)) return known->second = match;
  }
  return nullptr;
}

// LeakSanitizer's stacks start with its own replacement of the function, which patterns may name.
const Suppressions::Pattern* Suppressions::MatchAllocator(Allocator allocator) {
  for (const std::string& name : NamesOf(allocator)) {
    if (const Pattern* match = MatchName(name)) return match;
    if (const Pattern* match = MatchName("__interceptor_" + name)) return match;
  }
  return nullptr;
}

std::optional<std::string> Suppressions::Match(const Stack& stack, Allocator allocator) {
  if (patterns_.empty()) return std::nullopt;
  const Pattern* match = MatchAllocator(allocator);
  for (size_t i = 0; match == nullptr && i < stack.size(); ++i) match = MatchFrame(*stack[i]);
  return match != nullptr ? std::optional(match->text) : std::nullopt;
}

}  // namespace tidemark::cli
