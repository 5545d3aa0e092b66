// The ways in which a process gets big without losing a pointer. The first argument names one. Each
// asks for its own scans, which go to scan.json.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tests/leaks/common.h"
#include "tidemark.h"

constexpr size_t kMiB = size_t{1} << 20;

struct Server {
  int port = 0;
  std::unordered_map<int, std::string> sessions;
  std::vector<void*> buffers;
};
struct Link {
  Link* next;
  char text[40];
};

// NOLINTBEGIN(cert-err58-cpp)
Server server;
std::deque<std::string> backlog;
std::vector<double> samples;
std::list<std::string> recent;
// NOLINTEND(cert-err58-cpp)
void* volatile first_owner;
void* volatile second_owner;
void* volatile reserve;
Link* queue_head;
volatile uintptr_t stale_word;
std::array<void*, 4'000'000> table;
thread_local void* volatile per_thread;

namespace {

void Scan() {
  WipeDeadFrames();
  Check(tidemark_report_write("scan.json") == 0, "tidemark_report_write");
}

NOINLINE void* Filled(size_t bytes) { return Used(std::memset(std::malloc(bytes), 1, bytes)); }

NOINLINE void OpenSessions(int count) {
  while (count-- > 0) server.sessions[static_cast<int>(server.sessions.size())].assign(999, 's');
}
NOINLINE void Enqueue() { backlog.emplace_back(2000, 'q'); }
NOINLINE void Share() {
  first_owner = Filled(3 * kMiB);
  second_owner = first_owner;
}
NOINLINE void Reserve() { reserve = std::calloc(1024, kMiB); }

// With 80,000 sessions the process is large enough to be surveyed while it runs.
void Holders(int sessions) {
  OpenSessions(sessions);
  Share();
  Reserve();
  Scan();
}

// A large block takes the place of one that was full of pointers to the sessions.
void StaleWords() {
  OpenSessions(1000);
  for (const size_t bytes : {size_t{20'000}, kMiB}) {
    auto** old = static_cast<void**>(std::malloc(bytes));
    for (size_t i = 0; i < bytes / sizeof(void*); ++i)
      old[i] = server.sessions[static_cast<int>(i % 1000)].data();
    std::free(Used(old));
    server.buffers.push_back(Used(std::malloc(bytes)));
  }
  Scan();
}

NOINLINE void Sample() {
  for (int i = 0; i < 20'000; ++i) samples.push_back(i);
}
NOINLINE void Remember() {
  recent.emplace_back(5000, 'r');
  if (recent.size() > 200) recent.pop_front();
}
NOINLINE void MapMore() {
  void* mapping = mmap(nullptr, kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memset(mapping, 1, kMiB / 4);
  Check(munmap(static_cast<char*>(mapping) + kMiB / 2, kMiB / 2) == 0, "munmap");
}
NOINLINE void StartAndForget() {
  static std::atomic<bool> done;
  done = false;
  const auto work = [](void*) -> void* {
    char frame[200'000];
    Used(std::memset(frame, 1, sizeof(frame)));
    done = true;
    return nullptr;
  };
  pthread_t thread;
  Check(pthread_create(&thread, nullptr, work, nullptr) == 0, "pthread_create");
  while (!done) sched_yield();
}

void Growth() {
  for (int round = 0; round < 20; ++round) {
    OpenSessions(100);
    Sample();
    for (int i = 0; i < 40; ++i) Remember();
    MapMore();
    StartAndForget();
    usleep(50'000);
    Scan();
  }
}

NOINLINE void Parse(std::vector<void*>& parts) {
  for (int i = 0; i < 200'000; ++i) parts.push_back(Used(std::memset(std::malloc(200), 1, 200)));
}
void Fragments() {
  std::vector<void*> parts;
  Parse(parts);
  for (size_t i = 0; i < parts.size(); ++i)
    i % 50 == 0 ? server.buffers.push_back(parts[i]) : std::free(parts[i]);
  Scan();
}

NOINLINE void LoadAll(std::vector<std::string>& rows) {
  for (int i = 0; i < 200'000; ++i) rows.emplace_back(1000, 'x');
}
// It stays at its peak until a line of input comes.
void Spike(bool in_one_block) {
  std::vector<std::string> rows;
  if (in_one_block) {
    reserve = Filled(200 * kMiB);
  } else {
    LoadAll(rows);
  }
  std::puts("at the peak");
  std::fflush(stdout);
  Check(std::getchar() == '\n', "a line of input");
  std::free(reserve);
}

void StaleWordInRegion() {
  tidemark_region* region = tidemark_region_register("queue", 0, 0);
  Link* tail = queue_head = static_cast<Link*>(tidemark_alloc(region, sizeof(Link)));
  stale_word = reinterpret_cast<uintptr_t>(queue_head) + 5;
  for (int i = 0; i < 100'000; ++i) {
    tail = tail->next = static_cast<Link*>(tidemark_alloc(region, sizeof(Link)));
    if (i >= 10) queue_head = queue_head->next;
  }
  Scan();
}

// Threads keep moving the only pointers to blocks, and freeing whole spans, while scans go on.
void Moving() {
  OpenSessions(80'000);
  tidemark_region* region = tidemark_region_register("scraps", 0, 0);
  server.buffers.resize(50'000);
  for (void*& block : server.buffers) block = Filled(64);
  std::atomic<bool> done = false;
  std::atomic<size_t> cycles = 0;
  std::thread mover([&] {
    for (size_t step = 1; !done; ++step) {
      std::swap(server.buffers[step * 7919 % 50'000], server.buffers[step % 50'000]);
      if (step % 100'000 == 0)
        const std::vector<std::string> passing(20'000, std::string(500, 'p'));
    }
  });
  std::thread collector([&] {
    for (; !done; ++cycles)
      Check(tidemark_alloc(region, 100) != nullptr && tidemark_collect_young() == 0, "a cycle");
  });
  size_t most_cycles = 0;
  for (int round = 0; round < 4; ++round) {
    Used(Filled(777));
    const size_t before = cycles;
    Scan();
    most_cycles = std::max(most_cycles, cycles - before);
  }
  done = true;
  mover.join();
  collector.join();
  std::printf("%zu\n", most_cycles);
}

NOINLINE void Append(size_t bytes) {
  reserve = std::realloc(reserve, bytes);
  static_cast<char*>(reserve)[bytes - 1] = 'x';
}
NOINLINE void Refresh(void*& frame) { std::free(std::exchange(frame, Filled(kMiB))); }

// One block grows in place, and 30 are replaced, while a large process is surveyed.
void Changing() {
  OpenSessions(80'000);
  server.buffers.resize(30);
  std::atomic<size_t> steps = 0;
  std::thread([&] {
    for (;; ++steps, usleep(100)) {
      Append(8 * kMiB + steps * 4096);
      Refresh(server.buffers[steps % 30]);
    }
  }).detach();
  while (steps < 30) usleep(1000);
  for (const char* name : {"1.json", "2.json", "3.json", "4.json", "scan.json"})
    Check(tidemark_report_write(name) == 0, "tidemark_report_write");
  _exit(0);
}

NOINLINE void FillSlowly() {
  for (int i = 0; i < 100; ++i, usleep(5000)) server.buffers.push_back(Filled(kMiB));
  sleep(1);
  for (void*& buffer : server.buffers) std::free(std::exchange(buffer, nullptr));
}

void SpikeAfterReserve() {
  Reserve();
  usleep(100'000);
  std::free(reserve);
  reserve = nullptr;
  FillSlowly();
  Scan();
}

// Prints how many MiB a scan adds to the process's peak.
void Tables() {
  struct [[gnu::packed]] Record {
    char kind;
    void* name;
  };
  reserve = Filled(20 * kMiB);  // So that it is surveyed in the process itself.
  void* name = Filled(2 * kMiB);
  std::ranges::fill(table, name);
  const std::vector<Record> records(3'000'000, {'k', Filled(100)});
  Used(const_cast<Record*>(records.data()));
  rusage before{}, after{};
  getrusage(RUSAGE_SELF, &before);
  Scan();
  getrusage(RUSAGE_SELF, &after);
  std::printf("%ld\n", (after.ru_maxrss - before.ru_maxrss) >> 10);
}

NOINLINE void FillCache() { per_thread = Filled(9 * kMiB); }
NOINLINE void FillArena(void** arena) { *arena = Filled(7 * kMiB); }

// The kernel joins the arena and the stack into one mapping.
void ThreadsAndMappings() {
  const auto map = [](void* at, size_t bytes, int flags) {
    return mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  };
  char* stack = static_cast<char*>(map(nullptr, 2 * kMiB, 0));
  FillArena(static_cast<void**>(map(stack + kMiB, kMiB, MAP_FIXED)));
  FillCache();
  pthread_attr_t attributes;
  pthread_t thread = 0;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, kMiB);
  Check(pthread_create(
            &thread, &attributes,
            [](void*) -> void* {
              for (;;) pause();
            },
            nullptr) == 0,
        "pthread_create");
  Scan();
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> modes{{"small", [] { Holders(5000); }},
                                                {"large", [] { Holders(80'000); }},
                                                {"stale_words", StaleWords},
                                                {"growth", Growth},
                                                {"fragments", Fragments},
                                                {"spike", [] { Spike(false); }},
                                                {"spike_in_one_block", [] { Spike(true); }},
                                                {"region", StaleWordInRegion},
                                                {"changing", Changing},
                                                {"spike_after_reserve", SpikeAfterReserve},
                                                {"tables", Tables},
                                                {"threads_and_mappings", ThreadsAndMappings},
                                                {"moving", Moving}};
  Check(count == 2, "one argument");
  Enqueue();
  modes.at(arguments[1])();
}
