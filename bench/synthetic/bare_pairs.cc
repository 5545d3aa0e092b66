// Allocates blocks of 32 KiB to 8 MiB, and frees each at once, untouched.
#include <cstdlib>

#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {
namespace {

uint64_t Run(size_t scale) {
  Random random(1);
  uint64_t checksum = 0;
  for (size_t step = 0; step < 50'000 * scale; ++step) {
    const size_t size = random.Size(32'768, 8);
    void* block = Allocated(std::malloc(size));
    Escape(block);
    std::free(block);
    checksum += size;
  }
  return checksum;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::PrintChecksum(bench::Run(bench::NumberArgument(argc, argv, "usage: bare_pairs SCALE")));
}
