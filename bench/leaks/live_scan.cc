// Writes all over a large hash table while another thread asks for leak scans. Run it with
// TIDEMARK_OPTIONS=leaks=report. It writes live_scan.json in the working directory.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/random.h"
#include "tidemark.h"

namespace tidemark::bench {
namespace {

constexpr const char* kUsage = "usage: live_scan MIB write|leak|replace";
constexpr size_t kValueBytes = 80, kEntryBytes = 168;

// In MiB. Memory that several processes share is divided among them.
double ProportionalSize(const std::string& pid) {
  std::ifstream totals("/proc/" + pid + "/smaps_rollup");
  std::string key;
  double kib = 0;
  while (totals >> key && key != "Pss:") {
  }
  return totals >> kib ? kib / 1024 : 0;
}

// The children are listed first. Otherwise one that starts in between would count on top of the
// whole.
double SizeWithChildren() {
  std::vector<std::string> pids{"self"};
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream children(task.path() / "children");
    for (std::string pid; children >> pid;) pids.push_back(pid);
  }
  double mib = 0;
  for (const std::string& pid : pids) mib += ProportionalSize(pid);
  return mib;
}

class Load {
 public:
  struct Stretch {
    double ms, writes, stall_ms;
  };

  // With `replaces`, each write frees a value and allocates another.
  Load(size_t mib, bool replaces) : count_(mib * kMiB / kEntryBytes), replaces_(replaces) {
    table_.reserve(count_);
    for (size_t key = 0; key < count_; ++key) table_[key] = std::string(kValueBytes, 'x');
  }

  // Writes for as long as `other_work` takes on another thread.
  Stretch Beside(const std::function<void()>& other_work) {
    std::atomic<bool> done = false;
    std::thread other([&] {
      other_work();
      done = true;
    });
    const double start_ms = NowMs();
    StallMeter meter;
    size_t writes = 0;
    for (; !done; ++writes) {
      std::string& value = table_[random_.Below(count_)];
      if (replaces_) std::string(kValueBytes, 'y').swap(value);
      ++value[0];
      if (writes % 16 == 0) meter.Tick();
    }
    const Stretch stretch{NowMs() - start_ms, static_cast<double>(writes), meter.longest_ms()};
    other.join();
    return stretch;
  }

 private:
  const size_t count_;
  const bool replaces_;
  std::unordered_map<size_t, std::string> table_;
  Random random_{1};
};

void Run(size_t mib, const std::string& mode) {
  Load load(mib, mode == "replace");
  const auto scan = [&] {
    for (int i = 0; mode == "leak" && i < 1000; ++i) Escape(Allocated(std::malloc(kValueBytes)));
    if (tidemark_report_write("live_scan.json") != 0) Fail("cannot write live_scan.json");
  };
  const auto rest = [&] { usleep(std::min<size_t>(mib, 1024) * 1000); };
  load.Beside(rest);  // The profiler is still taking in the heap's growth.
  const Load::Stretch before = load.Beside(rest), during = load.Beside(scan),
                      after = load.Beside(rest);
  const double pace = before.writes / before.ms;
  PrintMetric("scan_ms", during.ms);
  PrintMetric("stall_ms", during.stall_ms);
  PrintMetric("control_stall_ms", std::max(before.stall_ms, after.stall_ms));
  PrintMetric("lost_ms", during.ms - during.writes / pace);
  PrintMetric("pace_after", after.writes / after.ms / pace);

  // Reading the sizes disturbs the program, so this takes a scan of its own.
  const double size_mib = SizeWithChildren();
  double most_mib = size_mib;
  load.Beside([&] {
    std::atomic<bool> scanned = false;
    std::thread scanner([&] {
      scan();
      scanned = true;
    });
    for (; !scanned; usleep(10'000)) most_mib = std::max(most_mib, SizeWithChildren());
    scanner.join();
  });
  PrintMetric("size_mib", size_mib);
  PrintMetric("added_memory", most_mib / size_mib - 1);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  const std::string mode = argc == 3 ? argv[2] : "";
  if (mode != "write" && mode != "leak" && mode != "replace") bench::Fail(bench::kUsage);
  bench::Run(bench::NumberArgument(2, argv, bench::kUsage), mode);
}
