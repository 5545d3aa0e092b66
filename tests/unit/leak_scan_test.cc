// The profiler under the sanitizers, on a heap of its own that holds still during scans.

#include "profiler/scan/leak_scan.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <functional>
#include <map>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "profiler/report/report_writer.h"
#include "profiler/scan/census.h"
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

  // Surveys the heap, calls `between`, and has a leak scan check what the survey missed.
  void Scan(
      ScanResult& result, const std::function<void()>& between = [] {},
      const HeapGraph::Interlude* interlude = nullptr) {
    ASSERT_FALSE(process_.roots.Resurvey());
    ASSERT_FALSE(process_.roots.ListRanges(Roots::Purpose::kLeakScan));
    HeapGraph graph({process_, nullptr, stacks_.sites(), true}, interlude);
    ASSERT_FALSE(graph.Index());
    census_ = std::make_unique<Census>(process_.metadata);
    Survey survey(graph, stacks_.mappings(), &workers_, census_->roots);
    ASSERT_FALSE(survey.Run());
    ASSERT_FALSE(census_->Take(graph, &survey));
    graph.StopReading();
    between();
    ASSERT_FALSE(process_.roots.Resurvey());
    ASSERT_FALSE(process_.roots.ListRanges(Roots::Purpose::kLeakScan));
    HeapGraph frozen(graph.heaps(), nullptr);
    ASSERT_FALSE(frozen.Index());
    LeakScan scan(frozen, survey, {}, result);
    ASSERT_FALSE(scan.FindLosses());
    ASSERT_FALSE(scan.DecideChanges([](SiteId) { return true; }));
  }

  // Blocks of sites 1 and up, with random pointers between them and from `roots_`.
  void MakeGraph(size_t count, uint64_t seed, size_t offsets) {
    std::mt19937_64 random(seed);
    edges_.resize(count);
    for (size_t i = 0; i < count; ++i)
      blocks_.push_back(Allocate(32 + random() % (i % 50 == 0 ? 300'000 : 200), Site(1 + i)));
    for (size_t i = 0; i < count; ++i) {
      for (size_t slot = 0, slots = random() % 3; slot < slots; ++slot) {
        const char* inside = blocks_[edges_[i].emplace_back(random() % count)] + random() % 32;
        std::memcpy(blocks_[i] + 16 * slot + random() % offsets, &inside, sizeof(inside));
      }
    }
    for (void*& root : roots_) root = blocks_[root_targets_.emplace_back(random() % count)];
  }

  std::set<size_t> ReachableFrom(std::vector<size_t> pending) const {
    std::set<size_t> reachable;
    while (!pending.empty()) {
      const size_t next = pending.back();
      pending.pop_back();
      if (reachable.insert(next).second)
        pending.insert(pending.end(), edges_[next].begin(), edges_[next].end());
    }
    return reachable;
  }

  void TearDown() override { workers_.Stop(); }

  std::vector<char*> blocks_;
  std::vector<std::vector<size_t>> edges_;
  std::vector<size_t> root_targets_;
  static inline std::array<void*, 8> roots_;
  Heap heap_{kGiB};
  ThreadHeap& thread_ = *heap_.AcquireThreadHeap();
  MetadataArena root_memory_{heap_.pages().spare};
  RootRegistry registry_{heap_.pages().metadata, root_memory_};
  Process process_{heap_, registry_};
  Stacks stacks_{heap_.pages().metadata, {}, 30};
  Suspects suspects_{heap_, stacks_.sites()};
  WorkerPool workers_;
  std::unique_ptr<Census> census_;
};

TEST_F(LeakScanTest, FindsWhatAPlainSearchFindsAndReclaimsItInTheSecondScan) {
  constexpr size_t kBlocks = 600;
  MakeGraph(kBlocks, 1, /*offsets=*/8);
  const std::set<size_t> reachable = ReachableFrom(root_targets_);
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
  ASSERT_EQ(
      WriteReport(report,
                  {process_, nullptr, stacks_, ledger, MemoryProfile(process_.metadata), {}, {}}),
      0);
  EXPECT_EQ(report.NumberAfter(R"("reclaimed":{"blocks":)"), kBlocks - reachable.size());
}

TEST_F(LeakScanTest, EachBlockIsLabelledWithTheFirstAndLastRootThatReachIt) {
  MakeGraph(300, 3, /*offsets=*/1);
  std::map<SiteId, std::pair<uintptr_t, uintptr_t>> expected, found;
  for (size_t root = 0; root < roots_.size(); ++root) {
    for (const size_t block : ReachableFrom({root_targets_[root]})) {
      const uintptr_t word = AddressOf(&roots_[root]);
      expected.try_emplace(Site(1 + block), word, word).first->second.second = word;
    }
  }
  ASSERT_TRUE(std::ranges::any_of(
      expected, [](auto each) { return each.second.first != each.second.second; }));

  ScanResult result(process_.metadata);
  ASSERT_NO_FATAL_FAILURE(Scan(result));
  for (const Census::Holding& holding : census_->holdings) {
    if (holding.first != 0)
      found[holding.site] = {census_->roots[holding.first - 1].words.start,
                             census_->roots[holding.last - 1].words.start};
  }
  EXPECT_EQ(found, expected);
}

// As when the program moves a pointer into a block that the survey has passed.
TEST_F(LeakScanTest, ABlockThatTheSurveyMissedIsNotLost) {
  char* holder = Allocate(1 << 20, Site(1));
  char* missed = Allocate(40, Site(2));
  char* behind = Allocate(40, Site(3));
  Allocate(40, Site(4));
  roots_ = {holder};
  std::memcpy(missed, &behind, sizeof(behind));
  ScanResult result(process_.metadata);
  ASSERT_NO_FATAL_FAILURE(Scan(
      result, [&] { std::memcpy(holder + HeapGraph::kSliceBytes - 3, &missed, sizeof(missed)); }));
  EXPECT_EQ(census_->totals.unreached.blocks, 3);
  EXPECT_EQ(result.lost.blocks, 1);
  EXPECT_EQ(result.sites[Site(4)].lost.blocks, 1);
}

TEST_F(LeakScanTest, WorkersSurveyWhileTheSpansUnderThemAreFreedAndUnmapped) {
  constexpr size_t kBlocks = 40'000, kBytes = 1000;
  const SiteId site = Site(1);
  auto** table = reinterpret_cast<char**>(Allocate(kBlocks * kWordBytes, Site(2)));
  for (size_t i = 0; i < kBlocks; ++i) table[i] = Allocate(kBytes, site);
  roots_ = {table};
  process_.world.SetCores(2);
  workers_.Start(2);

  size_t interludes = 0;
  const auto free_most = [&] {
    if (interludes++ != 0) return true;
    for (size_t i = 100; i < kBlocks; ++i) heap_.Free(&thread_, *heap_.SpanOf(table[i]), table[i]);
    heap_.Trim(&thread_);
    heap_.pages().space.UnmapAllFree();
    return true;
  };
  const HeapGraph::Interlude interlude = free_most;
  ScanResult result(process_.metadata);
  ASSERT_NO_FATAL_FAILURE(Scan(
      result, [] {}, &interlude));
  ASSERT_GT(interludes, 0);
  EXPECT_EQ(census_->totals.blocks.blocks, 101);
  EXPECT_EQ(result.lost.blocks, 0);
}

TEST_F(LeakScanTest, AHeldSpanStaysUntilTheHoldIsLifted) {
  std::vector<char*> blocks(1000);
  for (char*& block : blocks) block = Allocate(200, Site(1));
  heap_.HoldSpans(true);
  for (char* block : blocks) heap_.Free(&thread_, *heap_.SpanOf(block), block);
  EXPECT_NE(heap_.SpanOf(blocks[0]), nullptr);
  heap_.HoldSpans(false);
  EXPECT_EQ(heap_.SpanOf(blocks[0]), nullptr);
}

TEST_F(LeakScanTest, TheLogOfMappingsAgreesWithAPlainTable) {
  std::mt19937_64 random(1);
  std::array<SiteId, 200> expected{};
  Vector<MappingLog::Entry> entries(process_.metadata);
  for (SiteId site = 1; site < 1000; ++site) {
    const Range range = Range::Sized(random() % 180, random() % 20);
    const bool adds = random() % 3 != 0;
    adds ? stacks_.mappings().Add({range, site, false}) : stacks_.mappings().Remove(range);
    std::fill_n(&expected[range.start], range.size(), adds ? site : 0);

    std::array<SiteId, 200> found{};
    stacks_.mappings().CopyTo(entries);
    uintptr_t end = 0;
    for (const MappingLog::Entry& entry : entries) {
      ASSERT_GE(entry.range.start, std::exchange(end, entry.range.end));
      std::fill_n(&found[entry.range.start], entry.range.size(), entry.site);
    }
    ASSERT_EQ(found, expected);
  }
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
  EXPECT_EQ(second.lost.blocks, 0);
  EXPECT_EQ(census_->totals.blocks.blocks, hidden.size() / 2);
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
