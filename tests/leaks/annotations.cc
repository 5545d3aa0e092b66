// Marks its leaks as intended in each of LeakSanitizer's ways. Each leak has a size of its own.

#include <sanitizer/lsan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string_view>
#include <thread>

#include "tests/leaks/common.h"

#pragma weak __lsan_ignore_object
#pragma weak __lsan_disable
#pragma weak __lsan_enable
#pragma weak __lsan_register_root_region
#pragma weak __lsan_unregister_root_region
#pragma weak __lsan_do_leak_check
#pragma weak __lsan_do_recoverable_leak_check

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:LoseKnown\n"; }

// NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)
namespace {

NOINLINE void Lose(size_t bytes) { Used(malloc(bytes)); }
NOINLINE void LoseKnown() { Used(malloc(1)); }

NOINLINE char* HolderOf(size_t bytes) {
  auto** holder = static_cast<void**>(malloc(64));
  *holder = malloc(bytes);
  return static_cast<char*>(Used(holder));
}

NOINLINE void Annotate() {
  LoseKnown();
  __lsan_ignore_object(HolderOf(2) + 9);
  __lsan_ignore_object(nullptr);

  __lsan_disable();
  __lsan_disable();
  __lsan_enable();
  auto** holder = static_cast<void**>(malloc(64));
  std::thread(Lose, 1001).join();
  __lsan_enable();
  *holder = malloc(3);
  Used(holder);
  Lose(1002);

  // Shared memory is not a root otherwise.
  auto** shared = static_cast<void**>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  shared[0] = malloc(4);
  shared[15] = malloc(5);
  shared[40] = malloc(1003);
  __lsan_register_root_region(shared, 80);
  __lsan_register_root_region(shared + 5, 88);
  __lsan_register_root_region(shared, 4096);
  __lsan_unregister_root_region(shared, 4096);
}

NOINLINE void CallEachAllocator() {
  Used(malloc(101));
  Used(calloc(1, 102));
  Used(realloc(malloc(1), 103));
  Used(aligned_alloc(64, 128));
  Used(operator new(105));
  Used(operator new[](106));
}

void PrintWhetherItLeaks() {
  WipeDeadFrames();
  printf("%d", __lsan_do_recoverable_leak_check());
}

}  // namespace
// NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-cplusplus.NewDeleteLeaks)

int main(int, char** arguments) {
  const std::string_view mode = arguments[1];
  if (mode == "annotate") Annotate();
  if (mode == "allocators") CallEachAllocator();
  if (mode == "check") {
    PrintWhetherItLeaks();
    LoseKnown();
    PrintWhetherItLeaks();
    Lose(1001);
    PrintWhetherItLeaks();
    __lsan_do_leak_check();
    Lose(1002);
    fflush(stdout);
    if (arguments[2] != nullptr) execl(arguments[2], arguments[2], nullptr);
  }
  WipeDeadFrames();
}
