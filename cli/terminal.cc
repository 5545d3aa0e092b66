#include "cli/terminal.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#include "cli/files.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr char kEraseLine[] = "\r\033[K";

bool TakesEscapeSequences(int descriptor) {
  const char* type = std::getenv("TERM");
  return isatty(descriptor) && (type == nullptr || std::strcmp(type, "dumb") != 0);
}

int64_t NowMs() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

void Print(const std::string& text) { WriteAll(STDOUT_FILENO, "standard output", text); }

void Say(const std::string& message) {
  std::fprintf(stderr, "tidemark: %s\n", Printable(message).c_str());
}

Palette::Palette(int descriptor) {
  const char* no_colour = std::getenv("NO_COLOR");
  enabled_ = TakesEscapeSequences(descriptor) && (no_colour == nullptr || *no_colour == '\0');
}

std::string Palette::Paint(const char* code, const std::string& text) const {
  return enabled_ ? std::string("\033[") + code + "m" + text + "\033[0m" : text;
}

Progress::Progress(std::string activity)
    : activity_(std::move(activity)),
      enabled_(TakesEscapeSequences(STDERR_FILENO)),
      next_update_ms_(NowMs() + 500) {}

Progress::~Progress() {
  if (shown_) std::fputs(kEraseLine, stderr);
}

void Progress::ShowNow() {
  shown_ = enabled_;
  if (shown_) std::fprintf(stderr, "%s%s...", kEraseLine, activity_.c_str());
}

void Progress::Update(size_t done, size_t total) {
  if (!enabled_ || NowMs() < next_update_ms_) return;
  next_update_ms_ = NowMs() + 100;
  shown_ = true;
  std::fprintf(stderr, "%s%s: %zu of %zu", kEraseLine, activity_.c_str(), done, total);
}

}  // namespace tidemark::cli
