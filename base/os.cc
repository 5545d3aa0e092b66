#include "base/os.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "base/bits.h"
#include "base/critical_section.h"
#include "base/text.h"

namespace tidemark {
namespace os {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;

timespec ToTimespec(int64_t nanoseconds) { return {nanoseconds / kSecond, nanoseconds % kSecond}; }

int64_t ToNanoseconds(timespec time) { return time.tv_sec * kSecond + time.tv_nsec; }

}  // namespace

size_t PageBytes() {
  static std::atomic<size_t> cached;
  // Relaxed: racing threads store the same value.
  size_t bytes = cached.load(std::memory_order_relaxed);
  if (bytes == 0) cached.store(bytes = getauxval(AT_PAGESZ), std::memory_order_relaxed);
  return bytes;
}

uintptr_t RandomWord() {
  // glibc derives its stack canary and pointer guard from these bytes, so mix them irreversibly.
  std::array<uint64_t, 2> seed;
  std::memcpy(&seed, At(getauxval(AT_RANDOM)), sizeof(seed));
  const __uint128_t product = static_cast<__uint128_t>(seed[0] | 1) * (seed[1] | 1);
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

int64_t Now() {
  timespec now{};
  restrictions.no_rdtsc.get() ? Call(SYS_clock_gettime, CLOCK_MONOTONIC, &now)
                              : clock_gettime(CLOCK_MONOTONIC, &now);
  return ToNanoseconds(now);
}

int64_t CoarseNow() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return ToNanoseconds(now);
}

int ThreadId() { return static_cast<int>(Call(SYS_gettid)); }
int ProcessId() { return static_cast<int>(Call(SYS_getpid)); }

size_t CoreCount() {
  CoreSet cores{};
  Call(SYS_sched_getaffinity, 0, sizeof(cores), cores.data());
  return std::max<size_t>(1, Bitmap(cores.data()).Count(0, cores.size() * kWordBits));
}

int CurrentCore() {
  unsigned core = 0;
  return restrictions.seccomp_filter.get() || Call(SYS_getcpu, &core) != 0 ? -1
                                                                           : static_cast<int>(core);
}

namespace {

// Sequentially consistent, and NoteNewFilter reads it by writing: so either it sees a thread that
// is about to move, or that thread sees its flag.
constinit std::atomic<uint32_t> threads_moving = 0;

CoreSet Only(int core) {
  CoreSet cores{};
  cores[core / kWordBits % cores.size()] = BitAt(core);
  return cores;
}

}  // namespace

void Detour::Begin(int thread_id, const CoreSet& cores) {
  ++threads_moving;
  allowed_ = {};
  if (!restrictions.seccomp_filter.get())
    Call(SYS_sched_getaffinity, thread_id, sizeof(allowed_), allowed_.data());
  for (size_t word = 0; word < cores.size(); ++word) others_[word] = allowed_[word] & ~cores[word];
  if (others_ != CoreSet{} &&
      Call(SYS_sched_setaffinity, thread_id, sizeof(others_), others_.data()) == 0) {
    is_under_way_ = true;
  } else {
    --threads_moving;
  }
}

void Detour::AvoidCallersCore(int thread_id) {
  if (is_under_way_ || restrictions.seccomp_filter.get()) return;
  if (const int core = sched_getcpu(); core >= 0) Begin(thread_id, Only(core));
}

void Detour::End() {
  if (!is_under_way_) return;
  // The thread may have waited long for another core, and been given a new mask meanwhile.
  CoreSet now{};
  Call(SYS_sched_getaffinity, 0, sizeof(now), now.data());
  if (now == others_) Call(SYS_sched_setaffinity, 0, sizeof(allowed_), allowed_.data());
  is_under_way_ = false;
  --threads_moving;
}

void LeaveCores(const CoreSet& cores) {
  if (restrictions.seccomp_filter.get()) return;
  if (const int core = sched_getcpu();
      core < 0 || (cores[core / kWordBits % cores.size()] & BitAt(core)) == 0)
    return;
  Detour detour;
  detour.Begin(0, cores);
  detour.End();
}

void LeaveCore(int core) {
  if (core >= 0) LeaveCores(Only(core));
}

void NoteNewFilter() {
  restrictions.seccomp_filter.set(true);
  restrictions.new_seccomp_filter.set(true);
  // In a forked child, the count may be of threads that are gone.
  for (int naps = 0; threads_moving.fetch_add(0) != 0 && naps < 1000; ++naps)
    Sleep(200 * kMicrosecond);
}

void Sleep(int64_t nanoseconds) {
  const timespec time = ToTimespec(nanoseconds);
  Call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time, nullptr);
}

void Yield() {
  if (restrictions.seccomp_filter.get()) {
    Sleep(kMicrosecond);
  } else {
    Call(SYS_sched_yield);
  }
}

uint64_t ChangeSignalMask(int how, uint64_t signals) {
  uint64_t before = 0;
  Call(SYS_rt_sigprocmask, how, &signals, &before, sizeof(signals));
  return before;
}

MapResult MapAt(Range range) {
  const long result =
      Call(SYS_mmap, range.start, range.size(), kReadWrite, kAnonymous | MAP_FIXED_NOREPLACE, -1);
  if (static_cast<uintptr_t>(result) == range.start) return MapResult::kMapped;
  if (result < 0) return result == -EEXIST ? MapResult::kOccupied : MapResult::kNoMemory;
  // Before Linux 4.17, and under valgrind, the address is only a hint.
  Unmap(Range::Sized(result, range.size()));
  return MapResult::kOccupied;
}

Range MapAnywhere(size_t bytes) {
  const long result = Call(SYS_mmap, 0, bytes, kReadWrite, kAnonymous, -1);
  return result < 0 ? Range{} : Range::Sized(result, bytes);
}

bool Unmap(Range range) { return Call(SYS_munmap, range.start, range.size()) == 0; }

void Purge(Range range) {
  Range pages = range.Inward(PageBytes());
  // madvise rounds the length up to the kernel's page size, which under an emulator can exceed
  // PageBytes(), and would then zero memory past the end. It rejects a misaligned start. So until
  // it has accepted an odd page, never pass a start that is more aligned than the end.
  constexpr size_t kLargestPageBytes = 64 * kKiB;
  static constinit Relaxed<bool> page_size_is_true;
  if (!page_size_is_true.get() &&
      std::countr_zero(pages.start | kLargestPageBytes) > std::countr_zero(pages.end))
    pages.start += PageBytes();
  if (pages.empty() || Call(SYS_madvise, pages.start, pages.size(), MADV_DONTNEED) != 0) {
    pages = {range.end, range.end};
  } else if ((pages.start & PageBytes()) != 0 && !page_size_is_true.get()) {
    page_size_is_true.set(true);
  }
  std::memset(At(range.start), 0, pages.start - range.start);
  std::memset(At(pages.end), 0, range.end - pages.end);
}

void RemoveGuards(Range range) {
  constexpr int kGuardRemove = 103;  // Linux 6.13.
  if (!restrictions.guard_regions.get()) return;
  const Range pages = range.Inward(PageBytes());
  if (!pages.empty()) Call(SYS_madvise, pages.start, pages.size(), kGuardRemove);
}

void RemoveProtection(Range range) {
  const Range pages = range.Inward(PageBytes());
  if (!pages.empty()) Call(SYS_mprotect, pages.start, pages.size(), PROT_READ | PROT_WRITE);
}

// rt_sigprocmask reads the new mask before it rejects the invalid `how` of -1. So it fails with
// EFAULT for an unreadable word, and with EINVAL otherwise.
bool IsReadable(uintptr_t word) {
  return word != 0 && Call(SYS_rt_sigprocmask, -1, word, nullptr, kWordBytes) == -EINVAL;
}

bool FaultInForReading(Range range) {
  constexpr int kPopulateRead = 22;  // Linux 5.14.
  const Range pages = range.Outward(PageBytes());
  return !restrictions.seccomp_filter.get() &&
         Call(SYS_madvise, pages.start, pages.size(), kPopulateRead) == 0;
}

bool IsReadable(Range range) {
  if (range.size() > 2 * PageBytes() && FaultInForReading(range)) return true;
  for (uintptr_t at = AlignDown(range.start, kWordBytes); at < range.end;
       at = AlignUp(at + 1, PageBytes())) {
    if (!IsReadable(at)) return false;
  }
  return true;
}

bool IsNonzero(uintptr_t address) {
  return !restrictions.seccomp_filter.get() &&
         Call(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0) == -EAGAIN;
}

void AdviseHugePages(Range range, bool huge) {
  if (range.empty()) return;
  Call(SYS_madvise, range.start, range.size(), huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

bool Wait(const std::atomic<uint32_t>& word, uint32_t expected, int64_t deadline) {
  const timespec time = ToTimespec(deadline);
  return Call(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
              deadline == kNever ? nullptr : &time, nullptr, FUTEX_BITSET_MATCH_ANY) != -ETIMEDOUT;
}

void Wake(const std::atomic<uint32_t>& word, int count) {
  Call(SYS_futex, &word, FUTEX_WAKE_PRIVATE, count);
}

void Warn(std::string_view start, std::string_view middle, std::string_view end) {
  const auto piece = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const iovec pieces[] = {piece("tidemark: "), piece(start), piece(middle), piece(end),
                          piece("\n")};
  Call(SYS_writev, 2, &pieces[0], std::size(pieces));
}

void Abort() {
  CriticalSection::Enter();  // Keeps our wrapper of abort from starting a leak scan.
  std::abort();
}

void FailAssertion(const char* condition, const char* file, int line) {
  Warn(Text<400>(file, ':', line, ": assertion failed: ", condition).view());
  Abort();
}

void Fatal(std::string_view what, uintptr_t address) {
  Warn(Text<256>(what, " (", Hex{address}, ")").view());
  Abort();
}

}  // namespace os

}  // namespace tidemark
