// Allocates and frees in the plainest loops, for callgrind to count their instructions.
#include <cstdlib>
#include <cstring>
#include <new>

#include "bench/support/program.h"

namespace tidemark::bench {
namespace {

constexpr char kUsage[] = "usage: malloc_pairs single|batch|new_delete THOUSANDS";
constexpr size_t kThousand = 1000;

void Single() {
  for (size_t i = 0; i < kThousand; ++i) {
    void* block = std::malloc(64);
    Escape(block);
    std::free(block);
  }
}

// Enough blocks of enough sizes that refills and flushes count too.
void Batch() {
  void* blocks[kThousand];
  for (size_t i = 0; i < kThousand; ++i) blocks[i] = std::malloc(16 + i * 40 % 512);
  Escape(blocks);
  for (void* block : blocks) std::free(block);
}

void NewDelete() {
  struct Object {
    char bytes[64];
  };
  for (size_t i = 0; i < kThousand; ++i) {
    auto* object = new Object;
    Escape(object);
    delete object;
  }
}

void Run(const char* pattern, size_t thousands) {
  void (*loop)() = nullptr;
  if (std::strcmp(pattern, "single") == 0) loop = Single;
  if (std::strcmp(pattern, "batch") == 0) loop = Batch;
  if (std::strcmp(pattern, "new_delete") == 0) loop = NewDelete;
  if (loop == nullptr) Fail(kUsage);
  // As in any real program, the block that comes and goes is not the only one of its size.
  void* resident = std::malloc(64);
  Escape(resident);
  for (size_t i = 0; i < thousands; ++i) loop();
  std::free(resident);
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  const size_t thousands = bench::NumberArgument(argc - 1, argv + 1, bench::kUsage);
  bench::Run(argv[1], thousands);
}
