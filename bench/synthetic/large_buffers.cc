// Allocates, grows, shrinks and frees buffers of 40 KB to 20 MB, writing to each new page.
#include <cstdlib>

#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {
namespace {

constexpr size_t kBuffers = 24;
constexpr size_t kWriteStride = 4096;

struct Buffer {
  unsigned char* bytes = nullptr;
  size_t size = 0;
};

void Resize(Buffer& buffer, size_t size, unsigned char fill) {
  buffer.bytes = static_cast<unsigned char*>(Allocated(std::realloc(buffer.bytes, size)));
  const size_t first_new = (buffer.size + kWriteStride - 1) / kWriteStride * kWriteStride;
  for (size_t at = first_new; at < size; at += kWriteStride) buffer.bytes[at] = fill;
  buffer.size = size;
}

uint64_t Run(size_t scale) {
  Random random(1);
  Buffer buffers[kBuffers];
  uint64_t checksum = 0;
  for (size_t step = 0; step < 40 * scale; ++step) {
    Buffer& buffer = buffers[random.Below(kBuffers)];
    if (random.Below(2) == 0) {
      std::free(buffer.bytes);
      buffer = {};
    }
    Resize(buffer, random.Size(40'000, 9), static_cast<unsigned char>(step));
    checksum = checksum * 31 + buffer.bytes[random.Below(buffer.size) & ~(kWriteStride - 1)];
  }
  for (const Buffer& buffer : buffers) std::free(buffer.bytes);
  return checksum;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::PrintChecksum(bench::Run(bench::NumberArgument(argc, argv, "usage: large_buffers SCALE")));
}
