// Allocation, marking, references and sweeping all at once, for ThreadSanitizer. It cannot follow
// a stop by signal or the kernel's tracking, so here threads stop at a lock, and blocks never
// change once they are shared.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <mutex>
#include <random>
#include <thread>

#include "gc/marking/marking.h"
#include "gc/references/reference_processor.h"
#include "gc/sweeper.h"

namespace tidemark {

namespace {

constexpr size_t kThreads = 3;

struct Node {
  const Node* next;
  uint64_t length;
};

class ConcurrentCycleTest : public testing::Test {
 protected:
  void Mutate(size_t number) {
    std::mt19937_64 random(number);
    Mutator& mutator = *heap_.AcquireMutator();
    Attachment* weak = nullptr;
    while (!finished_) {
      while (stopping_) std::this_thread::yield();
      const std::lock_guard running(running_[number]);
      std::atomic<const Node*>& root = roots_[random() % roots_.size()];
      const Node* list = root;
      if (weak != nullptr && random() % 64 == 0)
        list = static_cast<const Node*>(references_.Get(*weak));
      for (const Node* node = list; node != nullptr; node = node->next) {
        ASSERT_TRUE(heap_.BlockAt(AddressOf(node)) &&
                    node->length == (node->next != nullptr ? node->next->length + 1 : 1));
      }
      if (list != nullptr && list->length > 20) list = nullptr;
      void* block =
          mutator.Allocate(region_, kConservativeShape, 24 + random() % 400, kMinAlignment);
      if (random() % 8 == 0) {
        const ManagedBlock unshared = heap_.BlockAt(AddressOf(block));
        Locked locked(unshared.span->shard->lock());
        heap_.Free(unshared);
      } else {
        root = new (block) Node{list, list != nullptr ? list->length + 1 : 1};
        if (random() % 200 == 0) {
          if (weak != nullptr) references_.Destroy(*weak);
          references_.Create(AddressOf(block), Strength::kWeak, nullptr, nullptr, weak);
        }
      }
      if (random() % 16 == 0) marking_.Help(os::Now() + 20 * kMicrosecond);
    }
    const std::lock_guard running(running_[number]);
    heap_.ReleaseMutator(mutator);
  }

  template <typename Work>
  void InStop(Work work) {
    stopping_ = true;
    const std::scoped_lock stopped(running_[0], running_[1], running_[2]);
    work();
    stopping_ = false;
  }

  void MarkFromRoots() {
    for (const Node* root : roots_)
      marking_.first_marker().AddRegisters(std::array{AddressOf(root)});
    marking_.Drain(WorkerPool::kMaxWorkers);
  }

  void RunCycle(bool young) {
    const Cycle cycle = heap_.BeginCycle(young);
    InStop([&] { ASSERT_FALSE(marking_.Begin(cycle, nullptr, nullptr)); });
    MarkFromRoots();
    InStop([&] {
      MarkFromRoots();
      heap_.Condemn(cycle);
      processor_.CloseGate(cycle, MarkingWay::kTracked);
    });
    ASSERT_FALSE(processor_.Process(marking_, WorkerPool::kMaxWorkers, stats_));
    processor_.Finish();
    sweeper_.Sweep(cycle, MemoryMap(heap_.metadata()), nullptr, WorkerPool::kMaxWorkers, stats_);
    heap_.EndCycle();
  }

  Heap malloc_heap_{kGiB};
  ManagedHeap heap_{kGiB};
  MetadataArena root_memory_{malloc_heap_.pages().spare};
  Region& region_ = *heap_.Register({});
  References references_{heap_, root_memory_};
  ProcFiles proc_;
  WorkerPool workers_;
  Marking marking_{heap_, malloc_heap_, proc_, workers_};
  RootRegistry registry_{heap_.metadata(), root_memory_};
  World world_{proc_, heap_.metadata()};
  Roots all_roots_{proc_, world_, registry_, malloc_heap_.pages()};
  WeakSlots weak_slots_{heap_, registry_};
  IndirectMarking indirect_{heap_, all_roots_, references_.ephemerons(), weak_slots_};
  ReferenceProcessor processor_{references_, indirect_, proc_, workers_};
  WriteTracker tracker_{proc_};
  Sweeper sweeper_{heap_, tracker_, workers_};
  Stats stats_;
  std::array<std::atomic<const Node*>, 512> roots_{};
  std::array<std::mutex, kThreads> running_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> finished_ = false;
};

TEST_F(ConcurrentCycleTest, KeepsEveryListWhileThreadsAllocateFreeGetAndHelp) {
  workers_.Start(2);
  std::array<std::thread, kThreads> threads;
  for (size_t number = 0; number < kThreads; ++number)
    threads[number] = std::thread([this, number] { Mutate(number); });
  for (int cycle = 0; cycle < 30 || stats_.reclaimed_blocks < 50'000 ||
                      stats_.references[Strength::kWeak].encountered == 0;
       ++cycle) {
    RunCycle(/*young=*/cycle % 3 != 0);
    if (HasFailure()) break;
  }
  finished_ = true;
  for (std::thread& thread : threads) thread.join();
  std::fill(roots_.begin(), roots_.end(), nullptr);
  RunCycle(/*young=*/false);
  workers_.Stop();
  EXPECT_EQ(heap_.used_bytes() + heap_.pages().space.used_bytes(), 0);
}

// The end of a cycle looks for weakened references only in the spans that had some a moment before.
TEST_F(ConcurrentCycleTest, ASoftReferenceThatReallocMovesIsStrongAgain) {
  Mutator& mutator = *heap_.AcquireMutator();
  const auto allocate = [&](size_t bytes) {
    return heap_.BlockAt(AddressOf(mutator.Allocate(region_, kLeafShape, bytes, kMinAlignment)));
  };
  const ManagedBlock from = allocate(16), to = allocate(5000);
  Attachment* soft = nullptr;
  ASSERT_EQ(references_.Create(from.range().start, Strength::kSoft, nullptr, nullptr, soft), 0);
  processor_.WeakenSoft({SoftPressure::kAll});
  ASSERT_TRUE(soft->hidden() && references_.Move(from, to));
  EXPECT_FALSE(soft->hidden());
}

}  // namespace

}  // namespace tidemark
