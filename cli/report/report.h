#ifndef TIDEMARK_CLI_REPORT_REPORT_H_
#define TIDEMARK_CLI_REPORT_REPORT_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/memory/memory_report.h"
#include "cli/report/allocator.h"
#include "cli/report/root.h"
#include "cli/report/tally.h"

// A parsed report file of any format, as docs/report-format.md describes format 2. The differences:
// sites are referred to by index and not by id, the pieces of a stack are joined, and every string
// but a module's path and the suppressions has been through Printable.
namespace tidemark::cli {

inline constexpr size_t kMaxReportBytes = size_t{1} << 30;

struct Scan {
  uint64_t at_ms, pause_us, duration_us, heap_bytes, leaked_bytes, reclaimed_bytes;
};

struct Process {
  std::string report_name;  // The file that the report was read from. It may not be printable.
  uint64_t pid = 0;
  std::optional<uint64_t> first_pid;  // The ancestor that Tidemark was first loaded into.
  std::string executable;
  uint64_t started_unix_ms = 0;
  uint64_t uptime_ms = 0;
  std::string leaks;
  bool exited = false;
  std::vector<Scan> scans;
  std::vector<uint64_t> forked_from;
  uint64_t interval_ms = 0;  // Zero if the report does not say.
  uint64_t skip_children_ms = 0;
  uint64_t dropped_reports = 0;
  std::optional<std::string> unchecked;
};

struct Module {
  std::string path;
  std::string build_id;  // Lower-case hexadecimal, or empty.
  uint64_t size = 0;
  int64_t mtime = 0;
};

struct Page {
  struct Share {
    size_t site;
    uint64_t leaked_bytes, reclaimed_bytes;

    uint64_t lost_bytes() const { return Plus(leaked_bytes, reclaimed_bytes); }
  };

  uint64_t pid, address, size;
  std::string type;
  std::optional<std::string> region;
  uint64_t live_bytes, leaked_bytes, reclaimed_bytes;
  bool released;
  std::vector<Share> shares;
  // Taken out of `leaked_bytes`: suppressed, lost before the base, or counted in another process.
  uint64_t uncounted_bytes = 0;

  uint64_t lost_bytes() const { return Plus(leaked_bytes, reclaimed_bytes); }
};

struct Cycles {
  uint64_t young = 0, full = 0, cancelled = 0, pause_max_us = 0;
  std::string marking = "none";
  std::vector<uint64_t> pause_histogram;
  std::map<std::string, uint64_t> phase_us;
};

struct Region {
  uint64_t pid;
  std::string name;
  uint64_t limit_bytes, live_bytes, reclaimed_bytes;
};

inline constexpr const char* kReferenceStrengths[] = {"soft", "weak", "final", "phantom"};

struct ReferenceCounts {
  uint64_t encountered = 0, discovered = 0, cleared = 0;
};

struct Report {
  struct Site {
    uint64_t id = 0;
    std::vector<uint32_t> stack;  // Indexes into the report's `frames`, innermost first.
    Allocator allocator = Allocator::kUnknown;
    bool cut = false;
    bool hides_pointers = false;
    Tally leaked, reclaimed;
    Tally inherited;  // The part of both that was allocated before the fork.
    uint64_t first_seen_ms = 0, last_seen_ms = 0, first_seen_bytes = 0;
    uint64_t times_grown = 0;  // Zero if the report does not say.
  };
  struct Member {
    size_t site;
    Tally tally;
  };
  struct Structure {
    size_t site;
    Tally heads;
    bool cycle;
    bool inherited;
    std::vector<Member> members;
  };
  struct Growth {
    size_t site;
    Tally tally;
    double bytes_per_second;
    std::optional<Roots> roots;  // A mapping has none.
    std::vector<size_t> path;
    std::optional<uint64_t> stopped_ms;
  };

  Process process;
  std::string suppressions;
  Tally leaked, reclaimed;
  uint64_t released_pages = 0;
  std::vector<Module> modules;
  std::vector<Address> frames;
  std::vector<Site> sites;
  std::vector<Structure> structures;
  std::vector<Growth> growing;
  std::optional<MemoryReport> memory;
  std::vector<Page> pages;
  Cycles cycles;
  std::vector<Region> regions;
  std::map<std::string, ReferenceCounts> references;
  std::vector<std::string> notes;
};

// These throw an Error that names the file and the cause.
Report ParseReport(const std::string& name, const std::string& contents);
Report ReadReport(const std::string& path);
// Reads only the stacks of the sites, and `suppressions`. That is all that the library sends to
// `tidemark match-suppressions`.
Report ReadStacks(const std::string& path);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_REPORT_H_
