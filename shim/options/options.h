#ifndef TIDEMARK_SHIM_OPTIONS_OPTIONS_H_
#define TIDEMARK_SHIM_OPTIONS_OPTIONS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tidemark {

// The options of TIDEMARK_OPTIONS. The library parses them inside its first malloc, so nothing here
// allocates. The command checks its flags with the same code.
struct Options {
  enum class Leaks : uint8_t { kOff, kReport, kReclaim };
  enum class Marking : uint8_t { kAuto, kSnapshot, kStopped };

  static constexpr size_t kMaxTextBytes = 16384;
  static constexpr size_t kMaxFrames = 256;
  using Path = std::array<char, 4000>;  // Leaves room below PATH_MAX for a pid and a suffix.

  Leaks leaks = Leaks::kOff;
  int64_t interval_ns = 60'000'000'000;
  Path output{};  // Empty if not given.
  Path suppressions{};
  size_t frames = 30;
  int64_t skip_children_ns = 0;
  size_t max_reports = 100;
  Marking marking = Marking::kAuto;
  bool verify = false;
  bool log = false;

  bool WantsReports() const { return leaks != Leaks::kOff || output[0] != '\0'; }
};

inline constexpr std::string_view kDefaultOutput = "tidemark.%p.json";

// Receives one line, without a newline, that names the bad option and the valid ones.
using OptionErrorSink = void (*)(std::string_view line, void* context);

// Parses "key=value,key=value". In a value, a backslash makes the next character literal. Bad
// options are reported and skipped; the rest apply. Returns false if any was bad.
bool ParseOptions(std::string_view text, Options& options, OptionErrorSink sink, void* context);

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_OPTIONS_OPTIONS_H_
