#include "cli/report/stand_in.h"

#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>

#include "cli/text.h"

namespace tidemark::cli {

namespace {

std::string ReportString(const std::string& text) {
  return absl::StrReplaceAll(Printable(text), {{"%", "%25"}});
}

}  // namespace

std::string StandInReport(uint64_t pid, const std::string& executable, const std::string& reason) {
  const nlohmann::ordered_json report = {
      {"tidemark_report", 2},
      {"process", {{"pid", pid}, {"executable", ReportString(executable)}}},
      {"unchecked", ReportString(reason)}};
  return report.dump() + "\n";
}

// The report may be too large to parse and write again.
std::string MarkUnchecked(const std::string& contents, const std::string& reason) {
  return contents.substr(0, contents.rfind('}')) +
         ",\"unchecked\":" + nlohmann::json(ReportString(reason)).dump() + "}\n";
}

}  // namespace tidemark::cli
