// Replaces blocks of 8 bytes to 32 KiB at random. Most are small, and most die young.
#include <cstdlib>
#include <cstring>

#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {
namespace {

constexpr size_t kShortLivedSlots = 512;
constexpr size_t kWrittenBytes = 256;

uint64_t Run(size_t scale) {
  Random random(1);
  const size_t slot_count = kShortLivedSlots + 1000 * scale;
  auto** slots = static_cast<size_t**>(Allocated(std::calloc(slot_count, sizeof(size_t*))));
  uint64_t checksum = 0;
  for (size_t step = 0; step < 80'000 * scale; ++step) {
    size_t*& slot = slots[random.Below(random.Below(8) == 0 ? slot_count : kShortLivedSlots)];
    if (slot != nullptr) checksum = checksum * 31 + *slot;
    std::free(slot);
    const size_t size = random.Size(8, random.Below(8) == 0 ? 12 : 5);
    slot = static_cast<size_t*>(Allocated(std::malloc(size)));
    std::memset(slot, 1, size < kWrittenBytes ? size : kWrittenBytes);
    reinterpret_cast<char*>(slot)[size - 1] = 1;
    *slot = size;
    Escape(slot);
  }
  for (size_t i = 0; i < slot_count; ++i) std::free(slots[i]);
  std::free(slots);
  return checksum;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::PrintChecksum(bench::Run(bench::NumberArgument(argc, argv, "usage: mixed_sizes SCALE")));
}
