// Replaces blocks of 16 bytes to 64 KiB at random, each as likely to be next as any other.
#include <cstdlib>
#include <vector>

#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {
namespace {

uint64_t Run(size_t scale) {
  Random random(1);
  std::vector<size_t*> slots(100 * scale);
  uint64_t checksum = 0;
  for (size_t step = 0; step < 40'000 * scale; ++step) {
    size_t*& slot = slots[random.Below(slots.size())];
    if (slot != nullptr) checksum = checksum * 31 + *slot;
    std::free(slot);
    const size_t size = random.Size(16, 12);
    slot = static_cast<size_t*>(Allocated(std::malloc(size)));
    for (size_t at = 0; at + sizeof(size_t) <= size; at += 4096) slot[at / sizeof(size_t)] = size;
  }
  for (size_t* block : slots) std::free(block);
  return checksum;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::PrintChecksum(bench::Run(bench::NumberArgument(argc, argv, "usage: random_frees SCALE")));
}
