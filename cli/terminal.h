#ifndef TIDEMARK_CLI_TERMINAL_H_
#define TIDEMARK_CLI_TERMINAL_H_

#include <cstddef>
#include <cstdint>
#include <string>

namespace tidemark::cli {

// To standard output. Throws an Error if it cannot be written.
void Print(const std::string& text);

// One line on standard error, after "tidemark: ".
void Say(const std::string& message);

// Colours text if the descriptor is a terminal and NO_COLOR is not set.
class Palette {
 public:
  explicit Palette(int descriptor);

  std::string Strong(const std::string& text) const { return Paint("1", text); }
  std::string Faint(const std::string& text) const { return Paint("2", text); }
  std::string Bad(const std::string& text) const { return Paint("1;31", text); }
  std::string Good(const std::string& text) const { return Paint("1;32", text); }
  std::string Place(const std::string& text) const { return Paint("36", text); }

 private:
  std::string Paint(const char* code, const std::string& text) const;

  bool enabled_;
};

// A line on standard error that appears once work has lasted half a second, and is erased when the
// work ends. Only on a terminal.
class Progress {
 public:
  explicit Progress(std::string activity);
  Progress(const Progress&) = delete;
  ~Progress();

  void Update(size_t done, size_t total);
  void ShowNow();  // For a wait that has no steps.

 private:
  std::string activity_;
  bool enabled_;
  bool shown_ = false;
  int64_t next_update_ms_;
};

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_TERMINAL_H_
