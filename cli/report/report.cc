#include "cli/report/report.h"

#include <functional>

#include "cli/error.h"
#include "cli/files.h"
#include "cli/memory/memory_reader.h"
#include "cli/report/json_input.h"
#include "cli/report/report_values.h"
#include "cli/report/site_reader.h"
#include "cli/text.h"

namespace tidemark::cli {
namespace {

constexpr uint64_t kNewestFormat = 2;
constexpr size_t kMaxPathSites = 1024;
constexpr size_t kMaxHistogramEntries = 64;
constexpr double kMaxBytesPerSecond = 1e18;

uint64_t CountAt(const JsonValue& object, const char* key) {
  return object.Optional(key).Unsigned();
}

Scan ReadScan(const JsonValue& value) {
  return {CountAt(value, "at_ms"),        CountAt(value, "pause_us"),
          CountAt(value, "duration_us"),  CountAt(value, "heap_bytes"),
          CountAt(value, "leaked_bytes"), CountAt(value, "reclaimed_bytes")};
}

Process ReadProcess(const JsonValue& root) {
  const JsonValue value = root["process"];
  Process process;
  process.pid = value["pid"].Unsigned();
  if (value.Has("first_pid")) process.first_pid = value["first_pid"].Unsigned();
  process.executable = ReadText(value.Optional("executable"));
  process.started_unix_ms = CountAt(value, "started_unix_ms");
  process.uptime_ms = CountAt(value, "uptime_ms");
  process.leaks = ReadText(value.Optional("leaks"));
  process.exited = value.Optional("exited").Boolean();
  process.forked_from = ReadList(value.Optional("forked_from"), std::mem_fn(&JsonValue::Unsigned));
  process.interval_ms = CountAt(value, "interval_ms");
  process.skip_children_ms = CountAt(value, "skip_children_ms");
  process.dropped_reports = CountAt(value, "dropped_reports");
  process.scans = ReadList(root.Optional("scans"), ReadScan);
  if (root.Has("unchecked")) process.unchecked = ReadText(root["unchecked"]);
  return process;
}

Cycles ReadCycles(const JsonValue& value) {
  Cycles cycles;
  cycles.young = CountAt(value, "young");
  cycles.full = CountAt(value, "full");
  cycles.cancelled = CountAt(value, "cancelled");
  cycles.pause_max_us = CountAt(value, "pause_max_us");
  if (value.Has("marking")) cycles.marking = ReadText(value["marking"]);
  cycles.pause_histogram = ReadList(value.Optional("pause_histogram"),
                                    std::mem_fn(&JsonValue::Unsigned), kMaxHistogramEntries);
  value.Optional("phase_us").ForEachKey([&](const std::string& phase, const JsonValue& time) {
    cycles.phase_us[Printable(phase)] = time.Unsigned();
  });
  return cycles;
}

// Fills in a Report, and checks that every site and module that it refers to exists.
class ReportReader {
 public:
  ReportReader(const JsonValue& root, Report& report)
      : root_(root), report_(report), sites_(report) {}

  void Read() {
    report_.process = ReadProcess(root_);
    report_.suppressions = ReadBytes(root_.Optional("suppressions"));
    report_.leaked = ReadTally(root_.Optional("leaked"));
    report_.reclaimed = ReadTally(root_.Optional("reclaimed"));
    report_.released_pages = CountAt(root_.Optional("reclaimed"), "pages");
    sites_.Read(root_, SiteReader::kStacksAndLosses);
    report_.structures = ReadEach(root_.Optional("structures"), &ReportReader::ReadStructure);
    report_.growing = ReadEach(root_.Optional("growing"), &ReportReader::ReadGrowth);
    report_.memory = ReadMemory(root_, sites_);
    report_.pages = ReadEach(root_.Optional("pages"), &ReportReader::ReadPage);
    report_.cycles = ReadCycles(root_.Optional("cycles"));
    report_.regions = ReadEach(root_.Optional("regions"), &ReportReader::ReadRegion);
    for (const char* strength : kReferenceStrengths) {
      const JsonValue counts = root_.Optional("references").Optional(strength);
      report_.references[strength] = {CountAt(counts, "encountered"), CountAt(counts, "discovered"),
                                      CountAt(counts, "cleared")};
    }
    report_.notes = ReadList(root_.Optional("notes"), ReadText);
  }

 private:
  template <typename Entry>
  std::vector<Entry> ReadEach(const JsonValue& list, Entry (ReportReader::*read)(const JsonValue&),
                              size_t limit = SIZE_MAX) {
    return ReadList(list, std::bind_front(read, this), limit);
  }

  size_t ReadSiteId(const JsonValue& value) { return sites_.ReadSiteId(value); }

  Report::Member ReadMember(const JsonValue& value) {
    return {ReadSiteId(value["site"]), ReadTally(value)};
  }

  Report::Structure ReadStructure(const JsonValue& value) {
    return {ReadSiteId(value["site"]), ReadTally(value["heads"]), value.Optional("cycle").Boolean(),
            value.Optional("inherited").Boolean(),
            ReadEach(value.Optional("members"), &ReportReader::ReadMember)};
  }

  Report::Growth ReadGrowth(const JsonValue& value) {
    const double rate = value["bytes_per_second"].Real();
    if (rate < 0 || rate > kMaxBytesPerSecond) value["bytes_per_second"].Reject("out of range");
    const JsonValue stopped = value.Optional("stopped_ms");
    return {ReadSiteId(value["site"]),
            ReadTally(value),
            rate,
            ReadRoots(value, sites_),
            ReadEach(value.Optional("path"), &ReportReader::ReadSiteId, kMaxPathSites),
            stopped.IsAbsent() ? std::nullopt : std::optional(stopped.Unsigned())};
  }

  Page::Share ReadShare(const JsonValue& value) {
    return {ReadSiteId(value.At(0)), value.At(1).Unsigned(), value.At(2).Unsigned()};
  }

  // Format 1 only names a page's sites. Its bytes are divided as the sites' own losses are.
  std::vector<Page::Share> EstimateShares(const Page& page, const std::vector<size_t>& sites) {
    uint64_t leaked = 0, reclaimed = 0;
    for (size_t site : sites) {
      leaked = Plus(leaked, report_.sites[site].leaked.weight());
      reclaimed = Plus(reclaimed, report_.sites[site].reclaimed.weight());
    }
    std::vector<Page::Share> shares;
    shares.reserve(sites.size());
    for (size_t site : sites) {
      const Report::Site& losses = report_.sites[site];
      shares.push_back({site, Portion(page.leaked_bytes, losses.leaked.weight(), leaked),
                        Portion(page.reclaimed_bytes, losses.reclaimed.weight(), reclaimed)});
    }
    return shares;
  }

  Page ReadPage(const JsonValue& value) {
    const JsonValue region = value.Optional("region");
    Page page = {.pid = report_.process.pid,
                 .address = ReadHexadecimal(value["address"]),
                 .size = value["size"].Unsigned(),
                 .type = ReadText(value["type"]),
                 .region = region.IsAbsent() ? std::nullopt : std::optional(ReadText(region)),
                 .live_bytes = CountAt(value, "live_bytes"),
                 .leaked_bytes = CountAt(value, "leaked_bytes"),
                 .reclaimed_bytes = CountAt(value, "reclaimed_bytes"),
                 .released = value.Optional("released").Boolean(),
                 .shares = ReadEach(value.Optional("shares"), &ReportReader::ReadShare)};
    if (value.Has("sites")) {
      page.shares = EstimateShares(page, ReadEach(value["sites"], &ReportReader::ReadSiteId));
    }
    return page;
  }

  Region ReadRegion(const JsonValue& value) {
    return {report_.process.pid, ReadText(value["name"]), CountAt(value, "limit_bytes"),
            CountAt(value, "live_bytes"), CountAt(value, "reclaimed_bytes")};
  }

  JsonValue root_;
  Report& report_;
  SiteReader sites_;
};

void CheckFormat(const JsonValue& root) {
  if (!root.Has("tidemark_report")) {
    throw Error(root.Has("format") && root.Has("sites")
                    ? "it is the output of --format=json; pass the file that the library wrote"
                    : "the key 'tidemark_report' is missing");
  }
  const uint64_t format = root["tidemark_report"].Unsigned();
  if (format < 1 || format > kNewestFormat) {
    throw Error("it has format " + std::to_string(format) + ", and this release reads up to " +
                std::to_string(kNewestFormat));
  }
}

}  // namespace

Report ParseReport(const std::string& name, const std::string& contents) {
  Report report;
  try {
    JsonValue::Parse(contents, [&](const JsonValue& root) {
      CheckFormat(root);
      ReportReader(root, report).Read();
    });
  } catch (const Error& error) {
    throw Error(name + ": not a valid report: " + error.what());
  }
  report.process.report_name = name;
  return report;
}

Report ReadStacks(const std::string& path) {
  Report report;
  JsonValue::Parse(ReadFile(path, kMaxReportBytes), [&](const JsonValue& root) {
    SiteReader(report).Read(root, SiteReader::kStacksOnly);
    report.suppressions = ReadBytes(root.Optional("suppressions"));
  });
  return report;
}

Report ReadReport(const std::string& path) {
  return ParseReport(path, ReadFile(path, kMaxReportBytes));
}

}  // namespace tidemark::cli
