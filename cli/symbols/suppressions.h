#ifndef TIDEMARK_CLI_SYMBOLS_SUPPRESSIONS_H_
#define TIDEMARK_CLI_SYMBOLS_SUPPRESSIONS_H_

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "cli/report/allocator.h"
#include "cli/symbols/frame.h"

namespace tidemark::cli {

// Matches stacks against the "leak:PATTERN" lines of a suppressions file in LeakSanitizer's format.
class Suppressions {
 public:
  Suppressions() = default;
  Suppressions(Suppressions&&) = default;
  Suppressions& operator=(Suppressions&&) = default;

  // These throw an Error that names the file and the line.
  static Suppressions Parse(const std::string& name, const std::string& contents);
  static Suppressions Read(const std::string& path);
  // For text that is built into a program, which the user may be unable to correct. Adds a note for
  // each line that it skips.
  static Suppressions ParseSkippingBadLines(const std::string& name, const std::string& contents,
                                            std::vector<std::string>& notes);

  // A pattern that matches the allocating function, or any name, source file or module of one of
  // the frames. Results are remembered by the frames' addresses, so frames must outlive this
  // object.
  std::optional<std::string> Match(const Stack& stack, Allocator allocator);

 private:
  struct Pattern {
    std::string text;
    std::string wildcard;  // The same, for fnmatch.
  };

  void AddLines(const std::string& name, const std::string& contents,
                const std::function<void(const std::string&)>& complain);
  const Pattern* MatchName(const std::string& name);
  const Pattern* MatchFrame(const Frame& frame);
  const Pattern* MatchAllocator(Allocator allocator);

  std::vector<Pattern> patterns_;
  std::unordered_map<std::string, const Pattern*> name_matches_;
  std::unordered_map<const Frame*, const Pattern*> frame_matches_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_SYMBOLS_SUPPRESSIONS_H_
