// Shapes in which an allocator can hold far more memory than is live. Prints the resident size at
// the end, and for those that call malloc_trim, after that too.
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <latch>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "bench/support/program.h"
#include "bench/support/random.h"
#include "bench/support/threads.h"

namespace tidemark::bench {
namespace {

constexpr const char* kUsage = "usage: footprint SHAPE PERCENT";

void PrintResident(const char* name) {
  size_t size = 0, pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  PrintMetric(name, static_cast<double>(pages * getpagesize()) / kMiB);
}

void* Filled(size_t bytes) { return std::memset(Allocated(std::malloc(bytes)), 1, bytes); }

// Runs `work` on new threads, which then sleep for ever.
void RunAndSleep(size_t threads, const std::function<void(size_t)>& work) {
  static std::atomic<size_t> working;
  working = threads;
  for (size_t index = 0; index < threads; ++index) {
    std::thread([&work, index] {
      work(index);
      --working;
      while (true) pause();
    }).detach();
  }
  while (working != 0) usleep(1000);
}

void Trim() {
  PrintResident("untrimmed_mib");
  malloc_trim(0);
}

// One thread loads a table and sleeps. Others replace its entries.
void HandOver(size_t percent) {
  std::vector<std::atomic<void*>> table(percent * 10'000);
  RunAndSleep(1, [&](size_t) {
    Random random(9);
    for (auto& entry : table) entry = Filled(random.Size(64, 4));
  });
  PrintResident("loaded_mib");
  RunOnThreads(4, [&](size_t index) {
    Random random(index);
    for (size_t step = 0; step < table.size() / 2; ++step)
      std::free(table[random.Below(table.size())].exchange(Filled(random.Size(64, 4))));
  });
  PrintResident("replaced_mib");
}

// The same, but one thread only frees, and another only allocates.
void HandOverInTurns(size_t percent) {
  std::vector<void*> table(percent * 10'000);
  Random random(1);
  const auto fill = [&](size_t) {
    for (void*& entry : table) {
      if (entry == nullptr) entry = Filled(random.Size(64, 4));
    }
  };
  RunAndSleep(1, fill);
  PrintResident("loaded_mib");
  for (int turn = 0; turn < 8; ++turn) {
    for (void*& entry : table) {
      if (random.Below(4) == 0) std::free(std::exchange(entry, nullptr));
    }
    RunAndSleep(1, fill);
  }
  PrintResident("replaced_mib");
}

void FreedForSleepers(size_t percent) {
  std::vector<void*> blocks(percent * 4000);
  for (int thread = 0; thread < 8; ++thread) {
    RunAndSleep(1, [&](size_t) {
      for (void*& block : blocks) block = Filled(300);
    });
    for (void* block : blocks) std::free(block);
  }
  Trim();
}

void IdleThreads(size_t percent) {
  RunAndSleep(2 * percent, [](size_t) {
    for (size_t bytes = 16; bytes <= kMiB / 4; bytes += 1 + bytes / 8) {
      void* block = Filled(bytes);
      Escape(block);
      std::free(block);
    }
  });
  Trim();
}

void FewSurvivors(size_t percent) {
  std::latch filled(4);
  RunAndSleep(4, [&](size_t index) {
    Random random(index);
    std::vector<void*> blocks(percent * 1000);
    for (void*& block : blocks) block = Filled(random.Size(200, 4));
    filled.arrive_and_wait();
    for (void* block : blocks) {
      if (random.Below(50) != 0) std::free(block);
    }
  });
  Trim();
}

void SparseBuffer(size_t percent) {
  char* buffer = nullptr;
  for (size_t mib = 0; mib < 10 * percent; ++mib) {
    buffer = static_cast<char*>(Allocated(std::realloc(buffer, (mib + 1) * kMiB)));
    buffer[mib * kMiB] = 1;
  }
  Escape(buffer);
}

void SparseBlocks(size_t percent) {
  for (size_t count = 0; count < 10 * percent; ++count) {
    char* block = static_cast<char*>(Allocated(std::malloc(8 * kMiB)));
    block[3 * kMiB] = 1;
    Escape(block);
  }
}

void SmallHeap(size_t) {
  Random random(1);
  std::vector<void*> blocks(500);
  for (size_t step = 0; step < 100'000; ++step)
    std::free(std::exchange(blocks[random.Below(blocks.size())],
                            Filled(random.Size(16, random.Below(16) == 0 ? 14 : 7))));
}

void Run(const std::string& shape, size_t percent) {
  const std::map<std::string, void (*)(size_t)> shapes{{"hand_over", HandOver},
                                                       {"hand_over_in_turns", HandOverInTurns},
                                                       {"freed_for_sleepers", FreedForSleepers},
                                                       {"idle_threads", IdleThreads},
                                                       {"few_survivors", FewSurvivors},
                                                       {"sparse_buffer", SparseBuffer},
                                                       {"sparse_blocks", SparseBlocks},
                                                       {"small_heap", SmallHeap}};
  if (!shapes.contains(shape)) Fail(kUsage);
  shapes.at(shape)(percent);
  PrintResident("resident_mib");
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  const size_t percent = bench::NumberArgument(argc - 1, argv + 1, bench::kUsage);
  bench::Run(argv[1], percent);
}
