// Threads allocate batches of blocks, and free them, one in eight on a neighbour, for callgrind
// to count the atomic instructions. Each batch is a thousand allocations and as many frees.
#include <array>
#include <cstdlib>
#include <vector>

#include "bench/support/program.h"
#include "bench/support/random.h"
#include "bench/support/threads.h"

namespace tidemark::bench {
namespace {

constexpr const char* kUsage = "usage: many_threads THREADS BATCHES";
constexpr size_t kBatch = 1000;

void Run(size_t threads, size_t batches) {
  std::vector<std::array<void*, kBatch>> blocks(threads);
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, threads);
  RunOnThreads(threads, [&](size_t index) {
    Random random(index);
    for (size_t done = 0; done < batches; done += threads) {
      for (void*& block : blocks[index])
        block = Allocated(std::malloc(random.Size(16, random.Below(16) == 0 ? 12 : 6)));
      pthread_barrier_wait(&barrier);
      for (size_t i = 0; i < kBatch; ++i)
        std::free(blocks[(index + (i % 8 == 0 ? 1 : 0)) % threads][i]);
      pthread_barrier_wait(&barrier);
    }
  });
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  const size_t batches = bench::NumberArgument(argc - 1, argv + 1, bench::kUsage);
  bench::Run(bench::NumberArgument(2, argv, bench::kUsage), batches);
}
