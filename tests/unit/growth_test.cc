#include "profiler/report/growth.h"

#include <gtest/gtest.h>

#include <bit>
#include <functional>
#include <memory>
#include <random>

#include "profiler/report/history.h"
#include "profiler/report/turnover.h"

namespace tidemark {

namespace {

constexpr uint64_t kMegabyte = 1'000'000;

// Follows one site through one scan a second.
class GrowthTest : public testing::Test {
 protected:
  static constexpr SiteId kSite = 2;

  void Observe(uint64_t scans, const std::function<uint64_t(uint64_t scan)>& bytes,
               bool allocates = false, bool is_last = false) {
    while (scans-- > 0) {
      SiteMap<Tally> usage(metadata_);
      usage[kSite].Add(bytes(++scan_));
      if (allocates) sites_.NoteUse(kSite);
      history_->Add({static_cast<int64_t>(scan_) * kSecond, is_last, {}, usage, Census(metadata_)},
                    sites_);
    }
  }
  std::optional<Growth> Found() const {
    return history_->sites().empty() ? std::nullopt : history_->GrowthOf(history_->sites()[0]);
  }
  bool IsGrowing() const { return Found() && !Found()->stopped_at; }
  double Rate() const {
    return static_cast<double>(Found().value_or(Growth{}).bytes_per_second) / kMegabyte;
  }

  PageHeap pages_{kGiB};
  MetadataArena& metadata_ = pages_.metadata;
  Sites sites_{metadata_};
  std::unique_ptr<History> history_ = std::make_unique<History>(metadata_);
  uint64_t scan_ = 0;
};

uint64_t Rise(uint64_t scan) { return scan * kMegabyte; }

TEST_F(GrowthTest, ASteadyRiseCountsFromTheThirdScanAtItsRate) {
  Observe(2, Rise, true);
  EXPECT_FALSE(IsGrowing());
  Observe(1, Rise, true);
  EXPECT_TRUE(IsGrowing());
  Observe(20, Rise, true);
  EXPECT_NEAR(Rate(), 1, 0.001);
}

TEST_F(GrowthTest, StepsCountInBetween) {
  const auto steps = [](uint64_t scan) { return (1 + scan / 5) * 5 * kMegabyte; };
  Observe(10, steps);
  while (scan_ < 40) {
    Observe(1, steps);
    EXPECT_TRUE(IsGrowing()) << "at scan " << scan_;
    EXPECT_NEAR(Rate(), 1, 0.25) << "at scan " << scan_;
  }
}

TEST_F(GrowthTest, DoublingCountsInBetween) {
  const auto capacity = [](uint64_t scan) { return std::bit_ceil(scan * kMegabyte); };
  Observe(4, capacity);
  while (scan_ < 600) {
    Observe(1, capacity);
    ASSERT_TRUE(IsGrowing()) << "at scan " << scan_;
    ASSERT_NEAR(Rate(), 1.4, 0.9) << "at scan " << scan_;
  }
}

TEST_F(GrowthTest, ARisingSawtoothCountsAtTheRateOfItsTroughs) {
  const auto saw = [](uint64_t scan) { return (scan + 3 * (scan % 4)) * kMegabyte; };
  Observe(12, saw, true);
  while (scan_ < 80) {
    Observe(1, saw, true);
    EXPECT_TRUE(IsGrowing()) << "at scan " << scan_;
    EXPECT_NEAR(Rate(), 1, 0.3) << "at scan " << scan_;
  }
}

TEST_F(GrowthTest, ARiseIsRememberedOnceItStops) {
  Observe(10, Rise, true);
  Observe(20, [](uint64_t) { return Rise(10); });
  EXPECT_EQ(Found().value_or(Growth{}).stopped_at, 10 * kSecond);
  EXPECT_NEAR(Rate(), 1, 0.001);
}

TEST_F(GrowthTest, ARiseIsRememberedAfterDestructorsFreeIt) {
  Observe(10, Rise, true);
  Observe(1, [](uint64_t) { return 0; });
  Observe(
      1, [](uint64_t) { return 0; }, false, /*is_last=*/true);
  EXPECT_NEAR(Rate(), 1, 0.001);
  EXPECT_EQ(history_->sites()[0].tally.bytes, Rise(10));
}

TEST_F(GrowthTest, ARiseThatIsGivenBackIsForgotten) {
  Observe(10, Rise, true);
  Observe(3, [](uint64_t) { return kMegabyte; });
  EXPECT_FALSE(Found());
}

TEST_F(GrowthTest, ACacheThatHasFilledStopsCounting) {
  Observe(10, Rise, true);
  Observe(
      2, [](uint64_t) { return Rise(10); }, true);
  EXPECT_FALSE(Found());
}

TEST_F(GrowthTest, ASwingCountsOnlyOnItsFirstWayUp) {
  const auto swing = [](uint64_t scan) { return (1 + scan % 12) * kMegabyte + scan; };
  Observe(12, swing, true);
  while (scan_ < 300) {
    Observe(1, swing, true);
    ASSERT_FALSE(Found()) << "at scan " << scan_;
  }
}

TEST_F(GrowthTest, NoiseHardlyEverCounts) {
  std::mt19937_64 random(1);
  int counted = 0;
  for (int run = 0; run < 300; ++run) {
    history_ = std::make_unique<History>(metadata_);
    Observe(
        20, [&](uint64_t) { return kMegabyte + random() % kMegabyte; }, true);
    counted += Found() ? 1 : 0;
  }
  EXPECT_LE(counted, 3);
}

TEST_F(GrowthTest, ARiseThatIsTinyBesideTheWholeDoesNotCount) {
  Observe(10, [](uint64_t scan) { return 1000 * kMegabyte + scan * 1000; });
  EXPECT_FALSE(Found());
}

TEST_F(GrowthTest, ALongRunIsThinnedEvenlyAndALateRiseStillShows) {
  Observe(
      5000, [](uint64_t scan) { return scan == 1 ? 0 : 100 * kMegabyte; }, true);
  EXPECT_FALSE(Found());
  Observe(
      10, [](uint64_t scan) { return Rise(scan - 4900); }, true);
  EXPECT_NEAR(Rate(), 1, 0.001);
  const std::span<const int64_t> times = history_->times();
  EXPECT_EQ(times.front(), kSecond);
  EXPECT_EQ(
      std::ranges::adjacent_find(times, [](int64_t a, int64_t b) { return b - a > 200 * kSecond; }),
      times.end());
}

TEST_F(GrowthTest, SitesThatOnlySwingHideNoGrowthButOneThatDrainsDoes) {
  for (const bool drains : {false, true}) {
    history_ = std::make_unique<History>(metadata_);
    for (uint64_t scan = 1; scan <= 41; ++scan) {
      SiteMap<Tally> usage(metadata_);
      const auto add = [&](SiteId site, uint64_t blocks) {
        usage[site].Add({blocks, 64 * blocks});
      };
      add(kSite, 2000 * scan);
      add(kSite + 1, scan % 2 == 0 ? 10'000 : 100);
      add(kSite + 2, scan % 2 == 0 ? 100 : 10'000);
      if (drains) add(kSite + 3, 2000 * (42 - scan));
      history_->Add({static_cast<int64_t>(scan) * kSecond, false, {}, usage, Census(metadata_)},
                    sites_);
    }
    const auto* site = std::ranges::find(history_->sites(), kSite, &History::OfSite::id);
    EXPECT_EQ(history_->GrowthOf(*site).has_value(), !drains);
  }
}

TEST(TurnoverTest, WhatAnotherSiteLosesInSimilarBlocksIsNoGain) {
  Turnover turnover;
  turnover.Add({100, 6400}, {200, 12800});
  turnover.Add({300, 19200}, {200, 12800});
  turnover.Add({1, kMegabyte}, {2, 2 * kMegabyte});
  EXPECT_EQ(turnover.NetShare({200, 12800}), 0);
  EXPECT_EQ(turnover.NetShare({2, 2 * kMegabyte}), 1);
}

}  // namespace

}  // namespace tidemark
