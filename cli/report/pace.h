#ifndef TIDEMARK_CLI_REPORT_PACE_H_
#define TIDEMARK_CLI_REPORT_PACE_H_

#include <cstdint>

#include "cli/report/report.h"

// How fast a site loses memory, and whether it or its process is still at it. "Now" is the time of
// the newest report, and not the clock's, so that the same files always give the same answer.
namespace tidemark::cli {

uint64_t WrittenUnixMs(const Process& process);

// Whether the process has missed about three scans, as one that was killed or has exited does.
bool IsStale(const Process& process, uint64_t now_unix_ms);

// The site's growth between the first and the last time that it grew.
double BytesPerSecond(const Report::Site& site);

// The time after which the site counts as stopped: about three of its usual gaps since it grew.
uint64_t QuietAfterUnixMs(const Report::Site& site, const Process& process);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_REPORT_PACE_H_
