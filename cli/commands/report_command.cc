#include "cli/commands/commands.h"
#include "cli/commands/reporter.h"
#include "cli/report/comparison.h"

namespace tidemark::cli {
namespace {

int ShowReports(const Arguments& arguments) {
  if (arguments.operands().empty()) arguments.RefuseOperands("no report file given");
  Reporter reporter(arguments);
  Findings findings = reporter.AnalyseFiles(arguments.operands());
  if (const std::vector<std::string> base = arguments.All("base"); !base.empty()) {
    const Findings earlier = reporter.AnalyseFiles(base);
    SubtractBase(findings, earlier);
  }
  reporter.Show(findings);
  return reporter.ExitStatus(findings, 0);
}

}  // namespace

Command ReportCommand() {
  return {.name = "report",
          .operands = "FILE...",
          .summary = "Show report files, merged, with functions, files and lines",
          .flags = {kFormatFlag,
                    kShowFlag,
                    {"base", "FILE", "Show what changed since this report. May be repeated."},
                    kTopFlag,
                    kMinBytesFlag,
                    kDetailsFlag,
                    kOnlyFlag,
                    kSkipFlag,
                    kSuppressionsFlag,
                    kDebugDirFlag,
                    kErrorExitcodeFlag},
          .examples =
              "  tidemark report tidemark.*.json\n"
              "  tidemark report --format=html tidemark.4242.json > leaks.html\n"
              "  tidemark report --base=monday.json --debug-dir=symbols tuesday.json\n"
              "  tidemark report --format=pprof --show=live tidemark.4242.json > heap.pb.gz\n"
              "  gzip -dc monday.json.gz | tidemark report -\n",
          .run = ShowReports};
}

}  // namespace tidemark::cli
