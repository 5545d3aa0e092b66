// The profiler under the sanitizers, on a heap of its own that holds still during scans.

#include "profiler/scan/leak_scan.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>
#include <set>
#include <thread>
#include <vector>

#include "profiler/report/report_writer.h"
#include "profiler/scan/suspects.h"

namespace tidemark {

namespace {

class LeakScanTest : public testing::Test {
 protected:
  // Only `roots_` is left as a root, so the test's own copies of pointers keep nothing.
  LeakScanTest() {
    process_.proc.Open();
    const Range window = heap_.pages().space.window(),
                roots{AddressOf(roots_.begin()), AddressOf(roots_.end())};
    const auto [low, high] =
        std::minmax(window, roots, [](Range a, Range b) { return a.start < b.start; });
    for (const Range other : {Range{kWordBytes, low.start}, Range{low.end, high.start},
                              Range{high.end, kAddressMask}}) {
      EXPECT_EQ(registry_.Add({other, /*excluded=*/true}), 0);
    }
  }

  SiteId Site(uint64_t number) {
    Sites& sites = stacks_.sites();
    return sites.Add({std::array{sites.AddFrame({number, Frame::kNoModule})}, Piece::kWhole,
                      Allocator::kMalloc});
  }

  char* Allocate(size_t bytes, SiteId site) {
    void* block = heap_.AllocateZeroed(thread_, bytes + Trailer::kBytes);
    const Range range = Range::Sized(AddressOf(block), heap_.SpanOf(block)->grid.block_bytes);
    Trailer::Write(range, stacks_.sites(), site, bytes);
    return static_cast<char*>(block);
  }

  void Scan(ScanResult& result) {
    ASSERT_FALSE(process_.roots.Resurvey());
    auto scan = std::make_unique<LeakScan>(process_, nullptr, stacks_.sites(), result);
    ASSERT_FALSE(scan->FindLosses());
    ASSERT_FALSE(scan->DecideChanges([](SiteId) { return true; }));
  }

  static inline std::array<void*, 8> roots_;
  Heap heap_{kGiB};
  ThreadHeap& thread_ = *heap_.AcquireThreadHeap();
  MetadataArena root_memory_{heap_.pages().spare};
  RootRegistry registry_{heap_.pages().metadata, root_memory_};
  Process process_{heap_, registry_};
  Stacks stacks_{heap_.pages().metadata, {}, 30};
  Suspects suspects_{heap_, stacks_.sites()};
};

TEST_F(LeakScanTest, FindsWhatAPlainSearchFindsAndReclaimsItInTheSecondScan) {
  constexpr size_t kBlocks = 600;
  std::mt19937_64 random(1);
  std::vector<char*> blocks;
  std::vector<std::vector<size_t>> edges(kBlocks);
  for (size_t i = 0; i < kBlocks; ++i)
    blocks.push_back(Allocate(32 + random() % (i % 50 == 0 ? 300'000 : 200), Site(1 + i)));
  for (size_t i = 0; i < kBlocks; ++i) {
    for (size_t slot = 0, count = random() % 3; slot < count; ++slot) {
      const char* inside = blocks[edges[i].emplace_back(random() % kBlocks)] + random() % 32;
      std::memcpy(blocks[i] + 16 * slot + random() % 8, &inside, sizeof(inside));
    }
  }
  std::set<size_t> reachable;
  std::vector<size_t> pending;
  for (void*& root : roots_) root = blocks[pending.emplace_back(random() % kBlocks)];
  while (!pending.empty()) {
    const size_t next = pending.back();
    pending.pop_back();
    if (reachable.insert(next).second)
      pending.insert(pending.end(), edges[next].begin(), edges[next].end());
  }
  ASSERT_GT(reachable.size(), 2 * roots_.size());

  Ledger ledger(process_.metadata);
  for (const size_t expected : {size_t{0}, kBlocks - reachable.size()}) {
    ScanResult result(process_.metadata);
    ASSERT_NO_FATAL_FAILURE(Scan(result));
    for (size_t i = 0; i < kBlocks; ++i)
      ASSERT_EQ(result.sites[Site(1 + i)].lost.blocks, 1 - reachable.count(i)) << i;
    ledger.RecordLosses(result, 1);
    suspects_.Apply(result, 0, MemoryReader(process_.proc.memory),
                    [&](const Page& page, Range block, Trailer trailer) {
                      ledger.RecordReclaimedLoss(page, block, trailer, 1);
                    });
    EXPECT_EQ(ledger.reclaimed.blocks, expected);
  }

  const File report(memfd_create("report", 0));
  ASSERT_EQ(WriteReport(report, {process_, nullptr, stacks_, ledger, {}, {}}), 0);
  EXPECT_EQ(report.NumberAfter(R"("reclaimed":{"blocks":)"), kBlocks - reachable.size());
}

// The program has kept its pointers where no scan sees them.
TEST_F(LeakScanTest, FreesOfSuspectsGiveTheirSiteAway) {
  roots_ = {};
  const SiteId site = Site(1);
  std::vector<char*> hidden(2000);
  for (char*& block : hidden) block = Allocate(40, site);
  ScanResult first(process_.metadata);
  ASSERT_NO_FATAL_FAILURE(Scan(first));
  const auto reclaim_none = [](const Page&, Range, Trailer) { ADD_FAILURE(); };
  suspects_.Apply(first, 0, MemoryReader(process_.proc.memory), reclaim_none);

  std::array<std::thread, 2> threads;
  for (size_t number = 0; number < threads.size(); ++number) {
    threads[number] = std::thread([&, number] {
      for (size_t i = number; i < hidden.size() / 2; i += threads.size()) {
        Span& span = *heap_.SpanOf(hidden[i]);
        suspects_.OnFree(span, hidden[i]);
        heap_.Free(nullptr, span, hidden[i]);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_TRUE(stacks_.sites().HidesPointers(site));

  ScanResult second(process_.metadata);
  ASSERT_NO_FATAL_FAILURE(Scan(second));
  EXPECT_EQ(second.sites[site].reachable.blocks, hidden.size() / 2);
  suspects_.Apply(second, 1, MemoryReader(process_.proc.memory), reclaim_none);
}

[[gnu::noinline]] SiteId SiteAtDepth(Stacks& stacks, TraceCache& traces, size_t depth) {
  return depth == 0
             ? stacks.SiteOf(traces, Caller::OfThisFunction(), [] { return Allocator::kMalloc; })
             : SiteAtDepth(stacks, traces, depth - 1);
}

// They read each other's traces without the lock.
TEST_F(LeakScanTest, ThreadsAgreeOnTheSitesOfTheSameStacks) {
  constexpr size_t kDepths = 20;
  RuleLearner* learner = RuleLearner::Load(process_.metadata);
  ASSERT_TRUE(learner != nullptr && learner->Start());
  stacks_.UseLearner(*learner);

  std::array<std::array<SiteId, kDepths>, 3> found{};
  std::vector<std::thread> threads;
  threads.reserve(found.size());
  for (auto& sites : found) {
    threads.emplace_back([&] {
      TraceCache& traces = *stacks_.AcquireCache();
      for (size_t i = 0; i < 100 * kDepths; ++i)
        sites[i % kDepths] = SiteAtDepth(stacks_, traces, i % kDepths);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(std::set(found[0].begin(), found[0].end()).size(), kDepths);
  EXPECT_EQ(found[0], found[1]);
  EXPECT_EQ(found[0], found[2]);
}

}  // namespace

}  // namespace tidemark
