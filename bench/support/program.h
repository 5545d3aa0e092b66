// What every benchmark program shares: its argument, and the lines that the runner reads.
#ifndef TIDEMARK_BENCH_SUPPORT_PROGRAM_H_
#define TIDEMARK_BENCH_SUPPORT_PROGRAM_H_

#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace tidemark::bench {

inline constexpr size_t kMiB = size_t{1} << 20;

[[noreturn]] inline void Fail(const char* message) {
  std::fprintf(stderr, "%s\n", message);
  std::exit(EXIT_FAILURE);
}

template <typename T>
T* Allocated(T* block) {
  if (block == nullptr) Fail("out of memory");
  return block;
}

// The program's only argument, a positive number.
inline size_t NumberArgument(int argc, char** argv, const char* usage) {
  char* end = nullptr;
  const int64_t number = argc == 2 ? std::strtoll(argv[1], &end, 10) : 0;
  if (number <= 0 || *end != '\0') Fail(usage);
  return number;
}

// Stops the optimiser from removing an allocation or the stores into it.
inline void Escape(const void* block) { asm volatile("" : : "r"(block) : "memory"); }

// Must be the same under every allocator and collector.
inline void PrintChecksum(uint64_t checksum) { std::printf("checksum %" PRIu64 "\n", checksum); }

template <typename Number>
void PrintMetric(const char* name, Number value) {
  std::printf("metric %s %.9g\n", name, static_cast<double>(value));
}

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_SUPPORT_PROGRAM_H_
