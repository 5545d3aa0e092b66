// The pacer, against a simulated program and collector.

#include "gc/pacer.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace tidemark {

namespace {

struct Program {
  size_t live_bytes;
  size_t bytes_per_step = kMiB;
  size_t survivors_in_32 = 1;  // They take the place of as many live bytes.
  int64_t young_overhead = kMillisecond;
  bool tracked = true;
  size_t ceiling_bytes = SIZE_MAX;
};

class Simulation {
 public:
  explicit Simulation(Program program) : program_(program) {}

  void Run(int64_t duration) {
    for (const int64_t end = state_.now + duration; state_.now < end;) {
      if (state_.used_bytes >= pacer.trigger_bytes() || state_.now >= pacer.next_look()) {
        if (const Pacer::Decision decision = pacer.Decide(state_)) RunCycle(decision);
      }
      Step();
    }
  }
  void Rest() { program_.bytes_per_step = 0; }
  size_t used_bytes() const { return state_.used_bytes; }

  Pacer pacer;
  int young_cycles = 0, full_cycles = 0, short_of_memory = 0;
  int64_t held_back = 0;
  size_t peak_bytes = 0;

 private:
  void Step() {
    state_.now += kMillisecond;
    const bool behind = state_.used_bytes >= pacer.assist_bytes();
    held_back += behind ? kMillisecond : 0;
    const size_t bytes = program_.bytes_per_step / (behind ? 32 : 1);
    const size_t growth = std::min(bytes, program_.live_bytes - live_bytes_);
    live_bytes_ += growth;
    young_garbage_ += (bytes - growth) / 32 * (32 - program_.survivors_in_32);
    state_.used_bytes += bytes;
    state_.allocated_bytes += bytes;
    peak_bytes = std::max(peak_bytes, state_.used_bytes);
  }

  // It marks 4 MiB in a millisecond.
  void RunCycle(Pacer::Decision decision) {
    const size_t traced =
        decision.young ? state_.used_bytes - young_garbage_ - kept_bytes_ : live_bytes_;
    const int64_t duration = static_cast<int64_t>(traced / (4 * kMiB)) * kMillisecond +
                             (decision.young ? program_.young_overhead : kMillisecond);
    for (const int64_t end = state_.now + duration; state_.now < end;) Step();
    const size_t reclaimed = decision.young ? young_garbage_ : state_.used_bytes - live_bytes_;
    kept_bytes_ = state_.used_bytes -= reclaimed;
    young_garbage_ = 0;
    state_.young_possible = program_.tracked;
    ++(decision.young ? young_cycles : full_cycles);
    short_of_memory += decision.memory_is_short ? 1 : 0;
    pacer.Learn({.young = decision.young,
                 .tracked = program_.tracked,
                 .duration = duration,
                 .live_bytes = kept_bytes_,
                 .reclaimed_bytes = reclaimed,
                 .ceiling_bytes = program_.ceiling_bytes},
                state_);
  }

  Program program_;
  Pacer::State state_{.now = kSecond};
  size_t live_bytes_ = 0, young_garbage_ = 0, kept_bytes_ = 0;
};

TEST(PacerTest, ShortLivedGarbageGetsYoungCyclesThatKeepUp) {
  Simulation run({.live_bytes = 512 * kMiB});
  run.Run(60 * kSecond);
  EXPECT_GT(run.young_cycles, 10 * run.full_cycles);
  EXPECT_LT(run.peak_bytes, 850 * kMiB);
  EXPECT_LT(run.held_back, kSecond);
}

TEST(PacerTest, FullCyclesRunAloneWhereYoungOnesDoNotPay) {
  for (const Program program :
       {Program{.live_bytes = 512 * kMiB, .survivors_in_32 = 28},
        Program{.live_bytes = 512 * kMiB, .young_overhead = 400 * kMillisecond}}) {
    Simulation run(program);
    run.Run(200 * kSecond);
    EXPECT_GT(run.full_cycles, 3 * run.young_cycles);
    EXPECT_LT(run.peak_bytes, 900 * kMiB);
  }
}

TEST(PacerTest, WithoutTrackingAllCyclesAreFull) {
  Simulation run({.live_bytes = 100 * kMiB, .tracked = false});
  run.Run(10 * kSecond);
  EXPECT_TRUE(run.young_cycles == 0 && run.full_cycles > 10 && run.full_cycles < 100)
      << run.full_cycles;
  EXPECT_LT(run.peak_bytes, 250 * kMiB);
}

TEST(PacerTest, TheHeapStaysUnderTheMemoryLimitAndSaysWhenThatIsShort) {
  for (const size_t live_mib : {500, 580}) {
    Simulation run({.live_bytes = live_mib * kMiB, .ceiling_bytes = 600 * kMiB});
    run.Run(20 * kSecond);
    EXPECT_LT(run.peak_bytes, 640 * kMiB);
    EXPECT_EQ(run.short_of_memory > 0, live_mib == 580);
  }
}

TEST(PacerTest, AnIdleProgramGivesItsGarbageBackAndIsThenLeftAlone) {
  Simulation run({.live_bytes = 100 * kMiB});
  run.Run(2 * kSecond);
  run.Rest();
  run.Run(3 * kSecond);
  const int cycles = run.young_cycles + run.full_cycles;
  EXPECT_TRUE(run.used_bytes() == 100 * kMiB && run.pacer.reused_bytes() == 0 &&
              run.pacer.next_look() == kNever);
  run.Run(100 * kSecond);
  EXPECT_EQ(run.young_cycles + run.full_cycles, cycles);
}

TEST(PacerTest, MallocsGrowthIsMeasuredFromWhatFinalizersLeave) {
  Pacer pacer;
  const auto state = [](size_t malloc_mib) {
    return Pacer::State{.now = kSecond, .allocated_bytes = 1, .malloc_bytes = malloc_mib * kMiB};
  };
  EXPECT_FALSE(pacer.Decide(state(10)));
  EXPECT_STREQ(pacer.Decide(state(100)).rule, "malloc");
  pacer.Learn({.duration = 1}, state(100));
  EXPECT_FALSE(pacer.Decide(state(100)) || pacer.quiet_malloc_bytes().Contains(10 * kMiB));
  EXPECT_FALSE(pacer.Decide(state(10)));
  EXPECT_STREQ(pacer.Decide(state(100)).rule, "malloc");
}

TEST(PacerTest, BlocksThatOnlyFinalizersKeepAreNoSignOfGrowth) {
  for (const size_t finalizing_bytes : {size_t{0}, 16 * kMiB}) {
    Pacer pacer;
    pacer.Learn({.duration = 1, .live_bytes = 16 * kMiB, .finalizing_bytes = finalizing_bytes}, {});
    EXPECT_EQ(pacer.assist_bytes() > 70 * kMiB, finalizing_bytes == 0);
  }
}

TEST(PacerTest, ASmallHeapThatHasOnlyGrownGetsNoMoreRoomThanUsual) {
  Pacer pacer;
  pacer.Learn({.duration = 1, .live_bytes = 5 * kMiB}, {});
  EXPECT_LT(pacer.assist_bytes(), 60 * kMiB);
}

TEST(PacerTest, ManyNewWeakSlotsStartACycle) {
  Pacer pacer;
  const Pacer::State state{.now = kSecond, .allocated_bytes = 1, .weak_slots = 50'000};
  EXPECT_STREQ(pacer.Decide(state).rule, "links");
  pacer.Learn({.duration = 1}, state);
  EXPECT_FALSE(pacer.Decide(state));
}

TEST(PacerTest, ARegionNearItsLimitStartsACycle) {
  Pacer pacer;
  EXPECT_FALSE(pacer.Decide({.now = kSecond, .used_bytes = kMiB, .allocated_bytes = kMiB}));
  EXPECT_STREQ(pacer
                   .Decide({.now = kSecond,
                            .used_bytes = kMiB,
                            .allocated_bytes = kMiB,
                            .region_near_limit = true})
                   .rule,
               "limit");
}

}  // namespace

}  // namespace tidemark
