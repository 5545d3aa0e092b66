#ifndef TIDEMARK_BASE_OS_H_
#define TIDEMARK_BASE_OS_H_

// Raw system calls. They bypass libc because another preloaded library may wrap its functions and
// allocate in the wrappers, and because errno belongs to the host.

#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "base/addresses.h"
#include "base/arch.h"
#include "base/relaxed.h"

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
// The same clock as of its last tick. Unlike Now, it is safe on a thread that has turned rdtsc off.
int64_t CoarseNow();
int ThreadId();
int ProcessId();
using CoreSet = std::array<uint64_t, 64>;
size_t CoreCount();  // The cores that the calling thread may run on.
int CurrentCore();   // -1 if that is unknown.
// If the calling thread is on one of `cores`, moves it to another core that it may use.
void LeaveCores(const CoreSet& cores);
// The same for one core, or for none if it is negative. It makes no system call unless it moves.
void LeaveCore(int core);

// Keeps a thread of ours off some cores, until it calls End. No other thread could be sure of the
// right to undo that, since the host may change its user meanwhile.
class Detour {
 public:
  void Begin(int thread_id, const CoreSet& cores);  // Zero stands for the calling thread.
  // Call before waking the thread. With no idle core, the kernel would often queue it behind the
  // caller.
  void AvoidCallersCore(int thread_id);
  void End();

 private:
  // Sequentially consistent: Begin must not write the sets while End reads them.
  std::atomic<bool> is_under_way_ = false;
  CoreSet allowed_{}, others_{};
};

void Sleep(int64_t nanoseconds);
void Yield();

// Features that the host has been seen to use, and that limit what we may do. No flag is ever
// cleared.
struct Restrictions {
  // A filter may kill the process for any system call, so optional calls are skipped.
  Relaxed<bool> seccomp_filter;
  // It was installed after the library started, and so may forbid calls that have worked before.
  Relaxed<bool> new_seccomp_filter;
  Relaxed<bool> no_rdtsc;
  Relaxed<bool> guard_regions;  // By MADV_GUARD_INSTALL. No list of mappings shows them.
};
inline constinit Restrictions restrictions;
// Call before the host installs a filter. It waits for our threads that are on a Detour.
void NoteNewFilter();

inline constexpr uint64_t kAllSignals = ~uint64_t{0};
// Returns the old mask. Unlike libc's function, it can block the two signals that libc uses itself.
uint64_t ChangeSignalMask(int how, uint64_t signals);

class SignalsBlocked {
 public:
  explicit SignalsBlocked(uint64_t signals) : before_(ChangeSignalMask(SIG_BLOCK, signals)) {}
  ~SignalsBlocked() { ChangeSignalMask(SIG_SETMASK, before_); }

 private:
  const uint64_t before_;
};

enum class MapResult : uint8_t { kMapped, kOccupied, kNoMemory };
MapResult MapAt(Range range);
Range MapAnywhere(size_t bytes);  // Empty on failure.
bool Unmap(Range range);
// The range reads as zeros afterwards, and its memory is back with the kernel unless it is locked.
void Purge(Range range);
// Removes any guard regions that the host installed in `range`, before the memory is reused.
void RemoveGuards(Range range);
void RemoveProtection(Range range);  // Of the OS pages that lie wholly inside.
bool IsReadable(uintptr_t word);
// Whether the four bytes there can be read, and are not all zero.
bool IsNonzero(uintptr_t address);
bool IsReadable(Range range);
// Like IsReadable, with one system call. It also fails if the kernel or a sandbox lacks that call.
bool FaultInForReading(Range range);
void AdviseHugePages(Range range, bool huge);

// Sleeps while `word` holds `expected`. May return early. False once the deadline has passed.
bool Wait(const std::atomic<uint32_t>& word, uint32_t expected, int64_t deadline = kNever);
void Wake(const std::atomic<uint32_t>& word, int count = INT32_MAX);

// Writes "tidemark: LINE\n" to standard error.
void Warn(std::string_view start, std::string_view middle = "", std::string_view end = "");
[[noreturn]] void Abort();
[[noreturn]] void Fatal(std::string_view what, uintptr_t address);
[[noreturn]] void FailAssertion(const char* condition, const char* file, int line);

}  // namespace os

}  // namespace tidemark

#endif  // TIDEMARK_BASE_OS_H_
