#ifndef TIDEMARK_ALLOCATOR_OS_H_
#define TIDEMARK_ALLOCATOR_OS_H_

// The kernel, without libc in between: another preload may wrap libc's functions and allocate in
// its wrappers, and errno belongs to the host.

#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "allocator/arch.h"
#include "allocator/geometry.h"

namespace tidemark {

inline constexpr int64_t kMicrosecond = 1000;
inline constexpr int64_t kMillisecond = 1000 * kMicrosecond;
inline constexpr int64_t kSecond = 1000 * kMillisecond;
inline constexpr int64_t kNever = INT64_MAX;

namespace os {

template <typename T>
long SyscallArgument(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// Returns -errno on failure.
template <typename... Arguments>
long Call(long number, Arguments... arguments) {
  const long words[6] = {SyscallArgument(arguments)...};
  return arch::Syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

size_t PageBytes();
uintptr_t RandomWord();
int64_t Now();  // Monotonic nanoseconds.
int ThreadId();
int ProcessId();
using CoreSet = std::array<uint64_t, 64>;
size_t CoreCount();  // Those that the calling thread may run on.
int CurrentCore();
// Moves the calling thread to a core that is not among these, if it may use one.
void LeaveCores(const CoreSet& cores);
void Sleep(int64_t nanoseconds);
inline void Yield() { Call(SYS_sched_yield); }

enum class MapResult : uint8_t { kMapped, kOccupied, kNoMemory };
MapResult MapAt(Range range);
Range MapAnywhere(size_t bytes);  // Empty on failure.
bool Unmap(Range range);
// The range reads as zeros afterwards, and its memory is back with the kernel unless it is locked.
void Purge(Range range);
bool IsReadable(uintptr_t word);
void AdviseHugePages(Range range, bool huge);

// Sleeps while `word` holds `expected`. May return early. False once the deadline has passed.
bool Wait(const std::atomic<uint32_t>& word, uint32_t expected, int64_t deadline = kNever);
void Wake(const std::atomic<uint32_t>& word, int count = INT32_MAX);

// Writes "tidemark: LINE\n" to standard error.
void Warn(std::string_view line);
[[noreturn]] void Fatal(std::string_view what, uintptr_t address);

}  // namespace os

}  // namespace tidemark

#endif  // TIDEMARK_ALLOCATOR_OS_H_
