// Two threads put small blocks into random slots of one table, and free what they find there.
#include <array>
#include <atomic>
#include <cstdlib>

#include "bench/support/program.h"
#include "bench/support/random.h"
#include "bench/support/threads.h"

namespace tidemark::bench {
namespace {

uint64_t Run(size_t scale) {
  static std::array<std::atomic<size_t*>, 16384> slots;
  std::atomic<uint64_t> checksum = 0;
  RunOnThreads(2, [&](size_t index) {
    Random random(index);
    uint64_t sum = 0;
    for (size_t step = 0; step < 30'000 * scale; ++step) {
      const size_t size = random.Size(16, 4);
      auto* block = static_cast<size_t*>(Allocated(std::malloc(size)));
      *block = size;
      block = slots[random.Below(slots.size())].exchange(block);
      if (block != nullptr) sum += *block;
      std::free(block);
    }
    checksum += sum;
  });
  for (size_t* block : slots) {
    if (block != nullptr) checksum += *block;
    std::free(block);
  }
  return checksum;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::PrintChecksum(bench::Run(bench::NumberArgument(argc, argv, "usage: swapping SCALE")));
}
