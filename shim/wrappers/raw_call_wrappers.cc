// Wrappers of libc's syscall(), and of the calls by which the host restricts what this library may
// do: seccomp filters, disabling rdtsc, guard regions and protection.

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cstdarg>

#include "base/os.h"
#include "shim/export.h"
#include "shim/life_cycle.h"
#include "shim/runtime.h"
#include "shim/wrappers/memory_wrappers.h"
#include "shim/wrappers/notification_wrappers.h"
#include "shim/wrappers/resume.h"

namespace tidemark {

// syscall(), declared with fixed arguments, since varargs would prevent a tail call. A raw clone
// needs the tail call, because the child returns on another stack.
TIDEMARK_EXPORT long RawCall(long number, long a, long b, long c, long d, long e,
                             long f) asm("syscall");

namespace {

// Call before the system call, since a restriction can affect other threads at once.
void NoteRestriction(long number, long first, long second, long third) {
  constexpr int kGuardInstall = 102;
  const auto operation = static_cast<int>(first);
  if (number == SYS_seccomp || (number == SYS_prctl && operation == PR_SET_SECCOMP)) {
    os::NoteNewFilter();
  } else if (number == SYS_prctl && operation == PR_SET_TSC &&
             static_cast<int>(second) != PR_TSC_ENABLE) {
    os::restrictions.no_rdtsc.set(true);
  } else if (number == SYS_madvise && static_cast<int>(third) == kGuardInstall) {
    os::restrictions.guard_regions.set(true);
  }
}

auto* NextRawCall() { return NextDefinition<decltype(RawCall), "syscall">::Get(); }

// io_getevents, which libaio calls through syscall(). A stop can make it return too few events or
// EINTR, so it is repeated for the rest.
[[gnu::noinline]] long GetEvents(long context, long least, long most, long events, long time) {
  constexpr long kEventBytes = 32;
  const int host_errno = errno;
  Timeout timeout(At<const timespec>(time));
  long total = 0;
  for (bool again = false;; again = true) {
    bool met_stop = false;
    const long count = CallAndWatch(
        [&] {
          return NextRawCall()(SYS_io_getevents, context, least - total, most - total,
                               events + total * kEventBytes,
                               os::SyscallArgument(timeout.Get(again)), 0);
        },
        met_stop);
    const bool cut_short = met_stop && (count < 0 ? errno == EINTR : total + count < least);
    if (count < 0 && total == 0 && !cut_short) return count;
    total += std::max(count, 0L);
    errno = host_errno;
    if (!cut_short) return total;
  }
}

[[gnu::noinline]] long Notify(long number, long a, long b, long c, long d) {
  return MakeRawNotifyingCall(number, {a, b, c, d},
                              [&] { return NextRawCall()(number, a, b, c, d, 0, 0); });
}

[[gnu::noinline]] long ExchangeSignalStack(long wanted, long old) {
  return Status(this_host_thread.signal_stack.Exchange(At<stack_t>(wanted), At<stack_t>(old)));
}

[[gnu::noinline]] long RegisterFaults(long descriptor, long request) {
  return RegisterHostsFaults(
      [&] { return NextRawCall()(SYS_ioctl, descriptor, UFFDIO_REGISTER, request, 0, 0, 0); });
}

[[gnu::noinline]] long ExitGroup(long status) {
  life_cycle.OnEnding(Ending::kExit);
  return os::Call(SYS_exit_group, status);
}

[[gnu::noinline]] long MakeRawCall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_io_getevents) return GetEvents(a, b, c, d, e);
  if (number == SYS_sigaltstack) return ExchangeSignalStack(a, b);
  if (number == SYS_ioctl && static_cast<unsigned>(b) == UFFDIO_REGISTER)
    return RegisterFaults(a, c);
  if (IsNotifyingCall(number)) return Notify(number, a, b, c, d);
  NoteRestriction(number, a, b, c);
  return NextRawCall()(number, a, b, c, d, e, f);
}

}  // namespace

// Both are tail calls. A frame here could hold stale words, which would hide leaks from the last
// scan.
TIDEMARK_EXPORT long RawCall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_exit_group) return ExitGroup(a);
  return MakeRawCall(number, a, b, c, d, e, f);
}

TIDEMARK_EXPORT int prctl(int operation, ...) noexcept {
  std::array<long, 4> rest;
  va_list arguments;
  va_start(arguments, operation);
  for (long& argument : rest) argument = va_arg(arguments, long);
  va_end(arguments);
  NoteRestriction(SYS_prctl, operation, rest[0], rest[1]);
  return TIDEMARK_NEXT(prctl)(operation, rest[0], rest[1], rest[2], rest[3]);
}

TIDEMARK_EXPORT int mprotect(void* address, size_t bytes, int protection) noexcept {
  Runtime& runtime = Runtime::Existing();
  if (runtime.heap.SpanOf(address) != nullptr) runtime.heap.pages().may_be_protected.set(true);
  if (Collector* collector = runtime.collector;
      collector != nullptr && collector->heap().SpanAt(AddressOf(address)) != nullptr)
    collector->heap().pages().may_be_protected.set(true);
  return TIDEMARK_NEXT(mprotect)(address, bytes, protection);
}

TIDEMARK_EXPORT int madvise(void* address, size_t bytes, int advice) noexcept {
  NoteRestriction(SYS_madvise, 0, 0, advice);
  return TIDEMARK_NEXT(madvise)(address, bytes, advice);
}

}  // namespace tidemark
