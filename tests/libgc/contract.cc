// What libgc's headers promise. Every test must pass with libgc itself too.
#define GC_THREADS
#include <dlfcn.h>
#include <gc/gc.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr size_t kMiB = 1 << 20;

// Runs `work` in frames that are dead afterwards, so that no stale pointer keeps a block.
template <typename Work>
[[gnu::noinline]] void Apart(Work work) {
  work();
}

[[gnu::noinline]] void WipeDeadFrames() {
  char frames[16 << 10];
  explicit_bzero(&frames[0], sizeof(frames));
}

[[gnu::always_inline]] inline void Collect() {
  WipeDeadFrames();
  GC_gcollect();
}

void Churn(size_t bytes) {
  for (size_t done = 0; done < bytes; done += 256) GC_reachable_here(GC_malloc(255));
}

// Tells whether a block is still there, without keeping it.
class Watch {
 public:
  ~Watch() { GC_unregister_disappearing_link(link()); }

  void** On(void* block) {
    hidden_ = GC_HIDE_POINTER(block);
    EXPECT_EQ(GC_general_register_disappearing_link(link(), block), GC_SUCCESS);
    return static_cast<void**>(block);
  }
  void** New() { return On(GC_malloc(32)); }
  bool alive() const { return hidden_ != 0; }
  void** link() { return reinterpret_cast<void**>(&hidden_); }

 private:
  GC_hidden_pointer hidden_ = 0;
};

std::string trail;
void Note(void*, void* letter) { trail += static_cast<char>(reinterpret_cast<uintptr_t>(letter)); }

void** Finalizable(char letter, decltype(GC_register_finalizer)* add, void* next = nullptr) {
  auto** block = static_cast<void**>(GC_malloc(32));
  block[0] = next;
  add(block, Note, reinterpret_cast<void*>(static_cast<uintptr_t>(letter)), nullptr, nullptr);
  return block;
}

// The finalizers that each of some collections runs, in alphabetical order.
[[gnu::always_inline]] inline std::string Rounds(int count) {
  std::string all;
  for (int round = 0; round < count; ++round) {
    Collect();
    std::sort(trail.begin(), trail.end());
    all += std::exchange(trail, "") + "|";
  }
  return all;
}

// `stack`, if any, has a size of 1 MiB.
void RunOnThread(void* (*run)(void*), void* stack = nullptr) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack != nullptr) pthread_attr_setstack(&attributes, stack, kMiB);
  pthread_t thread = 0;
  ASSERT_EQ(pthread_create(&thread, &attributes, run, nullptr), 0);
  pthread_join(thread, nullptr);
}

TEST(Blocks, HaveABaseASizeAndAKindThatReallocKeeps) {
  auto* block = static_cast<char*>(GC_malloc_atomic(100));
  std::fill_n(block, 100, 'a');
  EXPECT_TRUE(GC_base(block + 100) == block && GC_size(block) >= 100 && GC_is_heap_ptr(block + 7));
  const std::vector<int> elsewhere(9);
  EXPECT_TRUE(GC_base(&block) == nullptr && !GC_is_heap_ptr(elsewhere.data()));
  block = static_cast<char*>(GC_realloc(block, kMiB));
  EXPECT_TRUE(block[99] == 'a' && GC_get_kind_and_size(block, nullptr) == GC_I_PTRFREE);
  EXPECT_EQ(GC_realloc(block, 0), nullptr);

  auto* cleared = static_cast<char*>(GC_realloc(GC_strdup("text"), 2));
  EXPECT_EQ(std::string(cleared, 2) + GC_strndup("abcdef", 3), "teabc");
  cleared = static_cast<char*>(
      GC_realloc(std::fill_n(static_cast<char*>(GC_malloc(90)), 90, 1) - 90, 70));
  EXPECT_EQ(static_cast<char*>(GC_realloc(cleared, 90))[70], 0);
  EXPECT_TRUE(GC_malloc(0) != GC_malloc(0) &&
              reinterpret_cast<uintptr_t>(GC_memalign(1024, 10)) % 1024 == 0);
}

TEST(Blocks, OnlyTheirPointerWordsKeepOthers) {
  static std::array<void*, 4> holders;
  std::array<Watch, 3> kept, lost;
  Apart([&] {
    const std::array<GC_word, 2> bitmap = {2, 1};
    auto** small =
        static_cast<void**>(GC_malloc_explicitly_typed(32, GC_make_descriptor(bitmap.data(), 4)));
    auto** large =
        static_cast<void**>(GC_malloc_explicitly_typed(600, GC_make_descriptor(bitmap.data(), 70)));
    auto** array = static_cast<void**>(
        GC_calloc_explicitly_typed(500, 24, GC_make_descriptor(bitmap.data(), 3)));
    auto** atomic = static_cast<void**>(GC_malloc_atomic(32));
    small[1] = kept[0].New(), large[64] = kept[1].New(), array[3 * 499 + 1] = kept[2].New();
    small[2] = lost[0].New(), array[3 * 499] = lost[1].New(), atomic[1] = lost[2].New();
    holders = {small, large, array, atomic};
    GC_reachable_here(holders.data());
  });
  Collect();
  for (size_t i = 0; i < kept.size(); ++i) EXPECT_TRUE(kept[i].alive() && !lost[i].alive()) << i;
}

TEST(Blocks, AnUncollectableOneLivesAndKeepsOthersUntilItIsFreed) {
  Watch target;
  static volatile GC_hidden_pointer holder;
  Apart([&] {
    auto** block = static_cast<void**>(GC_realloc(GC_malloc_uncollectable(16), 5000));
    block[600] = target.New();
    holder = GC_HIDE_POINTER(block);
  });
  Collect();
  EXPECT_TRUE(target.alive());
  Apart([] { GC_free(GC_REVEAL_POINTER(holder)); });
  Collect();
  EXPECT_FALSE(target.alive());
}

TEST(Blocks, InlineAllocationBuildsALongList) {
  static void* lists[GC_TINY_FREELISTS];
  void* head = nullptr;
  for (uintptr_t length = 1; length <= 3'000'000; ++length) {
    void* cell = nullptr;
    GC_MALLOC_WORDS(cell, 3, lists);
    static_cast<uintptr_t*>(cell)[1] = length;
    GC_NEXT(cell) = std::exchange(head, cell);
  }
  for (uintptr_t length = 3'000'000; head != nullptr; head = GC_NEXT(head))
    ASSERT_EQ(static_cast<uintptr_t*>(head)[1], length--);
}

TEST(Roots, AnAddedRangeCountsInSharedMemoryAndInAnAtomicBlock) {
  auto** shared = static_cast<void**>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (void** slot : {shared, static_cast<void**>(GC_malloc_atomic_uncollectable(64))}) {
    Watch target;
    GC_add_roots(slot, slot + 1);
    Apart([&] { *slot = target.New(); });
    Collect();
    EXPECT_TRUE(target.alive());
    GC_remove_roots(slot, slot + 2);
    Collect();
    EXPECT_FALSE(target.alive());
  }
}

// Beside many mappings, and after a rest in which marking can run ahead.
TEST(Roots, APushedRangeCountsThoughSharedMemoryHasJustTakenItsPlace) {
  constexpr size_t kBytes = 64 << 10, kMappings = 600;
  static void** volatile pushed;
  static const GC_push_other_roots_proc others = GC_get_push_other_roots();
  GC_set_push_other_roots([] {
    others();
    if (pushed != nullptr) GC_push_all(pushed, pushed + 1);
  });
  const auto map = [](void* at, size_t bytes, int flags) {
    return mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
  };
  char* area = static_cast<char*>(map(nullptr, kMappings * kBytes, MAP_PRIVATE));
  for (size_t i = 1; i < kMappings; i += 2) mprotect(area + i * kBytes, kBytes, PROT_READ);
  for (int round = 0; round < 8; ++round) {
    map(area, kBytes, MAP_PRIVATE | MAP_FIXED);
    GC_reachable_here(GC_malloc_atomic(64 * kMiB));
    usleep(50'000);
    GC_disable();
    Watch target;
    pushed = static_cast<void**>(map(area, kBytes, MAP_SHARED | MAP_FIXED));
    Apart([&] { *pushed = target.New(); });
    GC_enable();
    WipeDeadFrames();
    GC_reachable_here(GC_malloc_atomic(kMiB));
    EXPECT_TRUE(target.alive());
    pushed = nullptr;
  }
  GC_set_push_other_roots(others);
  munmap(area, kMappings * kBytes);
}

TEST(Roots, APushedRangeCountsThoughTheHookHasJustMappedIt) {
  static volatile uintptr_t inverted = ~uintptr_t{0};
  static const GC_push_other_roots_proc others = GC_get_push_other_roots();
  GC_set_push_other_roots([] {
    others();
    constexpr size_t kBytes = 64 << 10;
    auto* words = static_cast<uintptr_t*>(
        mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_PRIVATE, -1, 0));
    *words = ~inverted;
    GC_push_all_eager(words, words + 1);
    munmap(words, kBytes);
  });
  Watch target;
  Apart([&] { inverted = ~reinterpret_cast<uintptr_t>(target.New()); });
  Collect();
  EXPECT_TRUE(target.alive());
  GC_set_push_other_roots(others);
}

TEST(Roots, AThreadsStackCountsInSharedMemoryAndInAnAtomicBlock) {
  void* shared = mmap(nullptr, kMiB, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_SHARED, -1, 0);
  for (void* stack : {shared, GC_malloc_atomic(kMiB)}) {
    RunOnThread(
        [](void*) -> void* {
          Watch target;
          void* volatile local = nullptr;
          Apart([&] { local = target.New(); });
          Collect();
          EXPECT_TRUE(target.alive());
          return local;
        },
        stack);
    GC_reachable_here(stack);
  }
}

TEST(Roots, TheDeadPartOfAStackKeepsNothing) {
  Watch target;
  Apart([&] {
    void* volatile deep[20'000];
    deep[0] = target.New();
    GC_reachable_here(deep);
  });
  Collect();
  EXPECT_FALSE(target.alive());
}

TEST(Finalizers, RunInTheOrderThatEachAsksFor) {
  Apart([] {
    Finalizable(
        'a', GC_register_finalizer,
        Finalizable('b', GC_register_finalizer, Finalizable('c', GC_register_finalizer_no_order)));
  });
  EXPECT_EQ(Rounds(3), "a|b|c|");
  Apart([] {
    Finalizable('a', GC_register_finalizer_no_order,
                Finalizable('b', GC_register_finalizer_no_order,
                            Finalizable('c', GC_register_finalizer_unreachable)));
  });
  EXPECT_EQ(Rounds(2), "ab|c|");
  Apart([] {
    for (void** block : {Finalizable('a', GC_register_finalizer_ignore_self),
                         Finalizable('b', GC_register_finalizer)})
      block[1] = block;
  });
  EXPECT_EQ(Rounds(2), "a||");
}

TEST(Finalizers, ANewOneHandsBackTheOld) {
  GC_finalization_proc old = nullptr;
  void* data = nullptr;
  Apart([&] {
    GC_register_finalizer(Finalizable('a', GC_register_finalizer), nullptr, nullptr, &old, &data);
  });
  EXPECT_TRUE(old == Note && reinterpret_cast<uintptr_t>(data) == 'a');
  GC_register_finalizer(&data, Note, nullptr, &old, &data);
  EXPECT_TRUE(old == nullptr && data == nullptr && Rounds(1) == "|");
}

TEST(Finalizers, RunOnTheThreadThatAllocatesOrOnlyOnDemand) {
  static thread_local int runs;
  const auto drop = [] {
    for (int count = 0; count < 10; ++count)
      GC_register_finalizer(
          GC_malloc(8), [](void*, void*) { ++runs; }, nullptr, nullptr, nullptr);
  };
  Apart(drop);
  while (runs < 5) Churn(kMiB);  // NOLINT(bugprone-infinite-loop): finalizers count.
  Collect();

  static int notices;
  GC_set_finalize_on_demand(1);
  GC_set_finalizer_notifier([] { ++notices; });
  runs = 0;
  Apart(drop);
  Collect();
  EXPECT_TRUE(runs == 0 && notices == 1 && GC_should_invoke_finalizers());
  EXPECT_TRUE(GC_invoke_finalizers() >= 5 && runs >= 5 && !GC_should_invoke_finalizers());
  GC_set_finalize_on_demand(0);
}

// A table may hide its blocks, if their finalizers take them out and are run before each look.
TEST(Finalizers, AreAllDueByTheTimeThatTheCollectingCallReturns) {
  static std::array<GC_hidden_pointer, 4096> table;
  static std::array<void*, 512> held;
  static size_t too_early;
  const auto remove = [](void* block, void* entry) {
    too_early += std::count(held.begin(), held.end(), block);
    *static_cast<GC_hidden_pointer*>(entry) = 0;
  };
  GC_set_finalize_on_demand(1);
  for (size_t step = 0; step < 100'000; ++step) {
    Churn(2000);
    void* fresh = GC_malloc(16);
    GC_invoke_finalizers();
    GC_hidden_pointer& entry = table[step * 61 % table.size()];
    if (entry == 0)
      GC_register_finalizer(fresh, remove, &(entry = GC_HIDE_POINTER(fresh)), nullptr, nullptr);
    held[step % held.size()] = GC_REVEAL_POINTER(entry);
  }
  GC_set_finalize_on_demand(0);
  EXPECT_EQ(too_early, 0);
}

TEST(Finalizers, CloseFilesBeforeDescriptorsRunOut) {
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit low{1024, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  // libgc looks at the number of finalizers only when its heap would have to grow.
  const bool is_libgc = dlsym(RTLD_DEFAULT, "tidemark_collect") == nullptr;
  for (int opened = 0; opened < (is_libgc ? 500 : 5000); ++opened) {
    auto* file = static_cast<int*>(GC_malloc_atomic(sizeof(int)));
    ASSERT_GE(*file = dup(STDERR_FILENO), 0) << opened;
    GC_register_finalizer(
        file, [](void* block, void*) { close(*static_cast<int*>(block)); }, nullptr, nullptr,
        nullptr);
  }
  setrlimit(RLIMIT_NOFILE, &before);
  Collect();
}

TEST(Finalizers, GoOnRunningAfterOneHasThrown) {
  Apart([] {
    for (int i = 0; i < 10; ++i) {
      GC_register_finalizer(
          GC_malloc(32),
          [](void*, void*) {
            if (std::exchange(trail, "thrown").empty()) throw 1;
          },
          nullptr, nullptr, nullptr);
    }
  });
  EXPECT_ANY_THROW(Collect());
  Collect();
  trail.clear();
  Apart([] { Finalizable('a', GC_register_finalizer); });
  EXPECT_EQ(Rounds(1), "a|");
}

TEST(Links, AShortOneClearsBeforeTheFinalizerAndALongOneAfterIt) {
  Watch short_link;
  static GC_hidden_pointer long_link;
  Apart([&] {
    void* block = short_link.On(Finalizable('a', GC_register_finalizer));
    long_link = GC_HIDE_POINTER(block);
    EXPECT_EQ(GC_register_long_link(reinterpret_cast<void**>(&long_link), block), GC_SUCCESS);
  });
  EXPECT_TRUE(Rounds(1) == "a|" && !short_link.alive() && long_link != 0);
  Collect();
  EXPECT_EQ(long_link, 0);
}

TEST(Links, CanBeMovedAndUnregistered) {
  Watch moved, other;
  static GC_hidden_pointer place = 1;
  void** to = reinterpret_cast<void**>(&place);
  Apart([&] {
    moved.New();
    EXPECT_EQ(GC_general_register_disappearing_link(other.link(), other.New()), GC_DUPLICATE);
  });
  EXPECT_EQ(GC_move_disappearing_link(moved.link(), other.link()), GC_DUPLICATE);
  EXPECT_EQ(GC_move_disappearing_link(moved.link(), to), GC_SUCCESS);
  EXPECT_EQ(GC_move_disappearing_link(moved.link(), to), GC_NOT_FOUND);
  EXPECT_EQ(GC_unregister_disappearing_link(other.link()), 1);
  Collect();
  EXPECT_TRUE(place == 0 && moved.alive() && other.alive() && !GC_unregister_disappearing_link(to));
}

TEST(Links, OneInMallocsMemoryNeedsNoDisguise) {
  std::vector<void*> link(1);
  Apart([&] { GC_general_register_disappearing_link(link.data(), link[0] = GC_malloc(32)); });
  Collect();
  EXPECT_EQ(link[0], nullptr);
}

TEST(Links, OneInMallocsMemoryMayGetItsPointerLaterOrBeMovedThere) {
  std::vector<void*> links(2, &trail);
  Apart([&] {
    void* first = GC_malloc(32);
    GC_general_register_disappearing_link(links.data(), first);
    links[0] = first;
    auto** atomic = static_cast<void**>(GC_malloc_atomic(32));
    GC_general_register_disappearing_link(atomic, *atomic = GC_malloc(32));
    links[1] = *atomic;
    GC_move_disappearing_link(atomic, &links[1]);
  });
  Collect();
  EXPECT_EQ(links, std::vector<void*>(2));
}

TEST(Links, OneInARangeThatBecomesARootKeepsItsTarget) {
  std::vector<void*> link(1);
  Apart([&] { GC_general_register_disappearing_link(link.data(), link[0] = GC_malloc(32)); });
  GC_add_roots(link.data(), link.data() + 1);
  Collect();
  EXPECT_NE(link[0], nullptr);
  GC_remove_roots(link.data(), link.data() + 1);
  GC_unregister_disappearing_link(link.data());
}

TEST(Links, OneGoesWithTheBlockThatItIsIn) {
  static void* volatile target;
  static volatile GC_hidden_pointer link;
  Apart([] {
    auto** holder = static_cast<void**>(GC_malloc_atomic(32));
    target = GC_malloc(32);
    GC_general_register_disappearing_link(holder, target);
    link = GC_HIDE_POINTER(holder);
  });
  Collect();
  EXPECT_EQ(GC_unregister_disappearing_link(static_cast<void**>(GC_REVEAL_POINTER(link))), 0);
}

TEST(Links, ClearWithoutAnExplicitCollection) {
  Watch target;
  Apart([&] { target.New(); });
  for (int round = 0; round < 4000 && target.alive(); ++round) Churn(kMiB);
  EXPECT_FALSE(target.alive());
}

// With one thread, libgc can collect only inside a call of its own.
TEST(Collections, DoNotHappenBetweenCalls) {
  for (int round = 0; round < 40; ++round) {
    Watch target;
    [[maybe_unused]] static void* volatile root;
    Apart([&] { root = target.New(); });
    Churn(3 * kMiB);
    root = nullptr;
    WipeDeadFrames();
    usleep(20'000);
    ASSERT_TRUE(target.alive());
  }
}

TEST(Collections, DoNotHappenWhileDisabled) {
  Watch target;
  GC_disable();
  const GC_word before = GC_get_gc_no();
  Apart([&] { target.New(); });
  Churn(100 * kMiB);
  Collect();
  EXPECT_TRUE(target.alive() && GC_get_gc_no() == before && GC_is_disabled());
  GC_enable();
  EXPECT_EQ(GC_try_to_collect([] { return 1; }), 0);
  while (target.alive()) Churn(kMiB);
}

TEST(Collections, HappenInTheShortGapsBetweenDisabledStretches) {
  const GC_word before = GC_get_gc_no();
  for (int round = 0; round < 4000 && GC_get_gc_no() == before; ++round) {
    GC_disable();
    Churn(kMiB / 8);
    GC_enable();
    GC_collect_a_little();
  }
  EXPECT_NE(GC_get_gc_no(), before);
}

TEST(Collections, FreedMemoryIsReusedWhileTheyAreOnlyExplicit) {
  GC_set_disable_automatic_collection(1);
  Churn(100 * kMiB);
  // Marking that has begun already keeps freed pages from reuse, but it must end.
  bool is_reused = false;
  for (int tries = 0; tries < 1000 && !is_reused; ++tries, usleep(10'000)) {
    const size_t before = GC_get_heap_size();
    for (int round = 0; round < 200; ++round) GC_free(GC_malloc_atomic(kMiB));
    is_reused = GC_get_heap_size() < before + 50 * kMiB;
  }
  EXPECT_TRUE(is_reused);
  GC_set_disable_automatic_collection(0);
}

TEST(Collections, DoNotHangAChildThatSkipsTheForkHandlers) {
  for (int round = 0; round < 30; ++round) {
    Churn(2 * kMiB);
    usleep(10'000);
    const int child = _Fork();
    if (child == 0) {
      Churn(kMiB / 8);
      _exit(0);
    }
    int status = 0;
    ASSERT_TRUE(waitpid(child, &status, 0) == child && status == 0);
  }
}

TEST(Collections, WaitForTheAllocationLock) {
  static std::atomic<bool> finished;
  Watch target;
  Apart([&] { target.New(); });
  pthread_t collector{};
  const auto collect = [](void*) -> void* {
    usleep(50'000);
    GC_gcollect();
    finished = true;
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&collector, nullptr, collect, nullptr), 0);
  GC_alloc_lock();
  const bool was_alive = target.alive(), had_finished = finished;
  usleep(200'000);
  EXPECT_TRUE(target.alive() == was_alive && finished == had_finished);
  GC_alloc_unlock();
  pthread_join(collector, nullptr);
}

TEST(Collections, AreAnnouncedOnTheThreadThatAllocates) {
  static thread_local std::string events;
  GC_set_start_callback([] { events += 's'; });
  GC_set_on_collection_event([](GC_EventType event) { events += static_cast<char>('0' + event); });
  const GC_word before = GC_get_gc_no();
  while (GC_get_gc_no() == before) GC_reachable_here(GC_malloc(1000));
  GC_set_start_callback(nullptr);
  GC_set_on_collection_event(nullptr);
  EXPECT_EQ(events, "0s671289345");
}

TEST(Collections, OutliveAThreadThatIsCancelledInACallback) {
  GC_set_start_callback(pthread_testcancel);
  RunOnThread([](void*) -> void* {
    pthread_cancel(pthread_self());
    GC_gcollect();
    return nullptr;
  });
  GC_set_start_callback(nullptr);
  const GC_word before = GC_get_gc_no();
  Collect();
  EXPECT_GT(GC_get_gc_no(), before);
}

TEST(Collections, GoOnInAForkedChild) {
  if (const int child = fork(); child != 0) {
    int status = 0;
    EXPECT_TRUE(waitpid(child, &status, 0) == child && status == 0);
    return;
  }
  Apart([] { Finalizable('a', GC_register_finalizer); });
  while (trail.empty()) Churn(kMiB);
  _exit(0);
}

TEST(Heap, AtItsLimitTheHandlerIsCalledAndGarbageMakesRoomAgain) {
  static int calls;
  static void* volatile list;
  const GC_oom_func usual = GC_get_oom_fn();
  GC_set_oom_fn([](size_t) -> void* { return ++calls, nullptr; });
  Collect();
  const size_t limit = GC_get_heap_size() + GC_get_unmapped_bytes() + 30 * kMiB;
  GC_set_max_heap_size(limit);
  size_t bytes = 0;
  Apart([&] {
    for (void* block = nullptr; bytes <= limit && (block = GC_malloc(2000)) != nullptr;
         bytes += 2000) {
      GC_NEXT(block) = list;
      list = block;
    }
    while (list != nullptr) list = std::exchange(GC_NEXT(list), nullptr);
  });
  EXPECT_TRUE(calls == 1 && bytes > 25 * kMiB && bytes <= limit) << bytes;
  Collect();
  Churn(2 * limit);
  EXPECT_EQ(calls, 1);
  GC_set_max_heap_size(0);
  GC_set_oom_fn(usual);
}

TEST(Heap, StatisticsFollowAllocation) {
  Collect();
  const size_t total = GC_get_total_bytes(), size = GC_get_heap_size();
  EXPECT_TRUE(GC_expand_hp(64 * kMiB) && GC_get_heap_size() >= size + 64 * kMiB);
  Churn(10 * kMiB);
  GC_prof_stats_s stats{};
  EXPECT_EQ(GC_get_prof_stats(&stats, sizeof(stats)), sizeof(stats));
  EXPECT_NEAR(GC_get_total_bytes() - total, 10 * kMiB, kMiB);
  EXPECT_NEAR(stats.bytes_allocd_since_gc, 10 * kMiB, kMiB);
  EXPECT_TRUE(stats.gc_no == GC_get_gc_no() && GC_get_free_bytes() < GC_get_heap_size());
}

TEST(Threads, KnowWhetherTheyAreRegistered) {
  pthread_t thread{};
  void* result = nullptr;
  const auto run = [](void* argument) -> void* {
    GC_stack_base base{};
    const bool known =
        GC_get_stack_base(&base) == GC_SUCCESS && base.mem_base > static_cast<void*>(&base);
    return known && GC_thread_is_registered() && GC_register_my_thread(&base) == GC_DUPLICATE
               ? argument
               : nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, nullptr, run, GC_strdup("kept")), 0);
  pthread_join(thread, &result);
  EXPECT_STREQ(static_cast<char*>(result), "kept");
}

}  // namespace

int main(int count, char** arguments) {
  GC_set_handle_fork(1);
  GC_INIT();
  GC_set_warn_proc(GC_ignore_warn_proc);
  testing::InitGoogleTest(&count, arguments);
  return RUN_ALL_TESTS();
}
