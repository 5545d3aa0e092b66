#include <absl/strings/str_replace.h>

#include <string_view>

#include "cli/formats/formats.h"
#include "cli/formats/page_data.h"

namespace tidemark::cli {
namespace {

// The files of cli/page/, joined by the build.
constexpr char kPage[] =
#include "cli/page.inc"
    ;

}  // namespace

void PrintHtml(const Findings& findings, const View& view) {
  constexpr std::string_view kDataMark = "@DATA@";
  const std::string page = kPage;
  const size_t mark = page.find(kDataMark);
  Print(page.substr(0, mark));
  // Escape '<', so that a name containing "</script>" cannot end the element that holds the data.
  JsonWriter json([](const std::string& text) {
    Print(absl::StrReplaceAll(text, {{"<", "\\u003c"}}));
  });
  WritePageData(findings, view, json);
  Print(page.substr(mark + kDataMark.size()));
}

}  // namespace tidemark::cli
