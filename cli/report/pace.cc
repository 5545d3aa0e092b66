#include "cli/report/pace.h"

#include <algorithm>

namespace tidemark::cli {
namespace {

constexpr uint64_t kUsualIntervalMs = 60'000;
// A region's cycles may be milliseconds apart, and ending the process takes longer than that.
constexpr uint64_t kLeastQuietMs = 1000;

uint64_t Thrice(uint64_t time) { return Plus(time, Plus(time, time)); }

uint64_t ScanIntervalMs(const Process& process) {
  if (process.interval_ms != 0) return process.interval_ms;
  if (process.scans.size() < 2) return kUsualIntervalMs;
  return Minus(process.scans.back().at_ms, process.scans.front().at_ms) /
         (process.scans.size() - 1);
}

uint64_t UsualGapMs(const Report::Site& site, const Process& process) {
  const uint64_t span = Minus(site.last_seen_ms, site.first_seen_ms);
  const auto gap_of = [&](uint64_t times) { return span / (std::max<uint64_t>(times, 2) - 1); };
  if (site.times_grown != 0) return gap_of(site.times_grown);
  // Format 1 has no count. A site grows at most once in a scan, and by at least one block.
  return std::clamp(ScanIntervalMs(process), gap_of((site.leaked + site.reclaimed).blocks), span);
}

}  // namespace

uint64_t WrittenUnixMs(const Process& process) {
  return Plus(process.started_unix_ms, process.uptime_ms);
}

bool IsStale(const Process& process, uint64_t now_unix_ms) {
  const uint64_t scan_ms = process.scans.empty() ? 0 : process.scans.back().duration_us / 1000;
  return Minus(now_unix_ms, WrittenUnixMs(process)) >
         Thrice(Plus(ScanIntervalMs(process), scan_ms));
}

// The bytes lost when a site is first seen built up over an unknown time, so they are left out.
double BytesPerSecond(const Report::Site& site) {
  if (site.last_seen_ms <= site.first_seen_ms) return 0;
  const uint64_t growth = Minus((site.leaked + site.reclaimed).bytes, site.first_seen_bytes);
  return static_cast<double>(growth) * 1000 /
         static_cast<double>(site.last_seen_ms - site.first_seen_ms);
}

uint64_t QuietAfterUnixMs(const Report::Site& site, const Process& process) {
  const uint64_t quiet_ms = std::max(Thrice(UsualGapMs(site, process)), kLeastQuietMs);
  const uint64_t deadline = Plus(Plus(process.started_unix_ms, site.last_seen_ms), quiet_ms);
  if (process.exited || deadline < WrittenUnixMs(process)) return deadline;
  // A running process cannot show more growth until it writes its next report.
  return std::max(deadline, Plus(WrittenUnixMs(process), process.interval_ms));
}

}  // namespace tidemark::cli
