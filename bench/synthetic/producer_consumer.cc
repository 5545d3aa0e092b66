// One thread allocates messages, and another reads and frees them.
#include <sched.h>

#include <atomic>
#include <cstdlib>

#include "bench/support/program.h"
#include "bench/support/random.h"
#include "bench/support/threads.h"

namespace tidemark::bench {
namespace {

// Messages travel in batches, so that the queue costs little beside the allocator.
constexpr size_t kBatchMessages = 256;
constexpr size_t kQueueBatches = 32;

struct Queue {
  uint64_t* batches[kQueueBatches][kBatchMessages];
  // Each is stored with release order, which hands the batch over to the other thread.
  alignas(128) std::atomic<size_t> produced = 0;
  alignas(128) std::atomic<size_t> consumed = 0;
};

void Produce(Queue& queue, size_t batch_count) {
  Random random(1);
  for (size_t batch = 0; batch < batch_count; ++batch) {
    while (batch - queue.consumed.load(std::memory_order_acquire) == kQueueBatches) sched_yield();
    for (uint64_t*& message : queue.batches[batch % kQueueBatches]) {
      const size_t size = random.Size(16, 5);
      message = static_cast<uint64_t*>(Allocated(std::malloc(size)));
      *message = size;
    }
    queue.produced.store(batch + 1, std::memory_order_release);
  }
}

uint64_t Consume(Queue& queue, size_t batch_count) {
  uint64_t checksum = 0;
  for (size_t batch = 0; batch < batch_count; ++batch) {
    while (queue.produced.load(std::memory_order_acquire) == batch) sched_yield();
    for (uint64_t* message : queue.batches[batch % kQueueBatches]) {
      checksum = checksum * 31 + *message;
      std::free(message);
    }
    queue.consumed.store(batch + 1, std::memory_order_release);
  }
  return checksum;
}

void Run(size_t scale) {
  static Queue queue;
  const size_t batch_count = 150 * scale;
  RunOnThreads(2, [&](size_t index) {
    if (index == 0) {
      Produce(queue, batch_count);
    } else {
      PrintChecksum(Consume(queue, batch_count));
    }
  });
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::Run(bench::NumberArgument(argc, argv, "usage: producer_consumer SCALE"));
}
