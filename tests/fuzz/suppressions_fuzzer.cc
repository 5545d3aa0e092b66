#include <clocale>

#include "cli/error.h"
#include "cli/symbols/suppressions.h"
#include "tests/fuzz/require.h"

namespace tidemark::cli {
namespace {

// The pattern that matches a typical frame, or else the complaint.
std::string Outcome(const std::string& contents) {
  Frame frame;
  frame.function = "shop::Cart<>::operator[]";
  frame.full_name = "shop::Cart<long>::operator[](char const*) const";
  frame.file = "/src/caf\xC3\xA9/cart.cc";
  frame.module = "/usr/lib/libshop.so.1";
  try {
    std::string pattern =
        Suppressions::Parse("file", contents).Match({&frame}, Allocator::kNew).value_or("");
    Require(HasNoControlCharacters(pattern), "a pattern is printable");
    return pattern;
  } catch (const Error& error) {
    Require(std::string_view(error.what()).starts_with("file:"), "a complaint names the file");
    return error.what();
  }
}

std::string AsSavedOnWindows(const std::string& contents) {
  std::string saved = "\xEF\xBB\xBF";
  for (char c : contents) saved += c == '\n' ? " \r\n\t" : std::string(1, c);
  return saved;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  [[maybe_unused]] static const char* locale = std::setlocale(LC_CTYPE, "C.UTF-8");
  const std::string contents(data, size);
  const std::string outcome = Outcome(contents);
  std::vector<std::string> notes;
  Suppressions::ParseSkippingBadLines("file", contents, notes);
  for (const std::string& note : notes)
    Require(HasNoControlCharacters(note), "notes are printable");
  if (contents.find('\r') == std::string::npos) {
    Require(Outcome(AsSavedOnWindows(contents)) == outcome, "an untidy file reads the same");
  }
  return 0;
}

}  // namespace tidemark::cli
