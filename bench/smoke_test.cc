// Keeps the benchmarks from rotting: they must run and agree. No timing is asserted. The
// instructions suite is left out, because valgrind is slow to start.
#include <unistd.h>

#include <cstdio>

int main() {
  execl("/usr/bin/python3", "/usr/bin/python3", "-B", "bench/run.py", "--quick", "--bin-dir=.",
        "--peers=mimalloc,boehm", "malloc", "collector", "young", "marking", "growth", "leaks",
        nullptr);
  std::perror("/usr/bin/python3");
  return 1;
}
