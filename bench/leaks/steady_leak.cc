// Leaks 100 MiB a second, in written blocks of 64 bytes to 16 KiB.
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "bench/support/clock.h"
#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {
namespace {

constexpr double kMsPerMiB = 10;

void LeakOneMiB(Random& random) {
  for (size_t leaked = 0; leaked < kMiB;) {
    const size_t size = random.Size(64, 8);
    Escape(std::memset(Allocated(std::malloc(size)), 'x', size));
    leaked += size;
  }
}

void Run(size_t total_mib) {
  Random random(1);
  const double start_ms = NowMs();
  for (size_t mib = 0; mib < total_mib; ++mib) {
    while (NowMs() - start_ms < static_cast<double>(mib) * kMsPerMiB) usleep(1000);
    LeakOneMiB(random);
  }
  PrintMetric("mib_per_s", static_cast<double>(total_mib) * 1e3 / (NowMs() - start_ms));
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::Run(bench::NumberArgument(argc, argv, "usage: steady_leak TOTAL_MIB"));
}
