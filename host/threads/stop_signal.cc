#include "host/threads/stop_signal.h"

#include <linux/futex.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <utility>

#include "base/checked.h"
#include "base/critical_section.h"
#include "base/os.h"
#include "host/threads/pending_signals.h"
#include "host/threads/signal_action.h"

namespace tidemark {
namespace stop_signal {
namespace {

constexpr int kOurValue = 0x7469646d;
constexpr int64_t kSpinTime = 100 * kMicrosecond;
constexpr int64_t kParkedSpinTime = 20 * kMillisecond;

// Every access is sequentially consistent: a thread counts itself and then reads `awaited`, while
// the service thread sets `awaited` and then reads the count. One must see the other, or the
// wake-up is lost.
constinit ParkedThread closed{};
constinit std::atomic<ParkedThread*> parked = &closed;
constinit std::atomic<uint32_t> parked_count = 0;
constinit std::atomic<uint32_t> awaited = 0;
constinit std::atomic<uint32_t> releases = 0;
constinit std::atomic<uint32_t> late_arrivals = 0;
constinit std::atomic<int> spinners_left = 0;
constinit std::atomic<void (*)(int, siginfo_t*, void*)> glibc_handler = nullptr;

void SendToSelf() {
  const bool outer = this_host_thread.wants_to_run;
  this_host_thread.wants_to_run = true;
  Send(os::ProcessId(), os::ThreadId());
  this_host_thread.wants_to_run = outer;
}

// Spinning without sched_yield, which a seccomp filter may forbid, could keep the core from the
// thread that is being waited for.
bool MaySpin() { return !os::restrictions.seccomp_filter.get(); }

void Park(const ucontext_t& context) {
  const bool running = !arch::WasInSyscall(context) || this_host_thread.wants_to_run;
  ParkedThread self{.next = parked.load(),
                    .id = os::ThreadId(),
                    .was_running = running,
                    .core = running ? os::CurrentCore() : -1,
                    // The precise clock may need a system call, which a filter could forbid.
                    .since = os::restrictions.seccomp_filter.get() ? 0 : os::Now(),
                    .context = &context,
                    .host = &this_host_thread,
                    .released = false};
  do {
    if (self.next == &closed) {
      ++late_arrivals;
      return os::Wake(late_arrivals);
    }
  } while (!parked.compare_exchange_weak(self.next, &self));
  if (++parked_count >= awaited) os::Wake(parked_count);
  if (running && MaySpin() && --spinners_left >= 0) {
    const int64_t end = os::CoarseNow() + kParkedSpinTime;
    while (!self.released && os::CoarseNow() < end) os::Yield();
  }
  for (uint32_t seen = releases; !self.released; seen = releases) os::Wait(releases, seen);
}

// Whether the kernel will restart a blocking call after our handler returns. The call would then
// also restart after a host handler that should have ended it with EINTR.
bool IsRestartingAWait(const ucontext_t& context) {
  if (!arch::WasInSyscall(context) || arch::JustLeftSyscall(context)) return false;
  const long call = arch::SyscallNumber(context);
  if (call == SYS_futex)
    return (arch::SecondSyscallArgument(context) & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
  constexpr long kWaits[] = {SYS_read,     SYS_readv,   SYS_write,   SYS_writev,
                             SYS_recvfrom, SYS_recvmsg, SYS_sendto,  SYS_sendmsg,
                             SYS_accept,   SYS_accept4, SYS_connect, SYS_wait4,
                             SYS_waitid,   SYS_flock,   SYS_fcntl,   SYS_openat};
  return std::find(std::begin(kWaits), std::end(kWaits), call) != std::end(kWaits);
}

void Handle(int signal, siginfo_t* info, void* raw_context) {
  if (info->si_code != SI_QUEUE || info->si_value.sival_int != kOurValue) {
    return glibc_handler.load()(signal, info, raw_context);
  }
  if (CriticalSection::Active()) return CriticalSection::Defer(SendToSelf);
  const AllocationBan ban;
  auto& context = *static_cast<ucontext_t*>(raw_context);
  Park(context);
  const uint64_t mask = context.uc_sigmask.__val[0];
  if (this_host_thread.in_wait && arch::JustLeftSyscall(context)) {
    // Two stops in a row can interrupt at the same place, so a host signal ends the wait for good.
    if (ClaimHostSignal(mask, /*ignored_flags=*/0)) this_host_thread.in_wait = false;
    this_host_thread.result_at_stop = arch::SyscallResult(context);
  } else if (IsRestartingAWait(context) && ClaimHostSignal(mask, SA_RESTART)) {
    arch::SkipSyscall(context, -EINTR);
    this_host_thread.in_wait = false;
  }
}

}  // namespace

bool Install() {
  SignalAction action = SignalAction::Of(kStopSignal);
  if (action.handler == Handle) return true;
  if ((action.flags & SA_SIGINFO) == 0) return false;
  glibc_handler = action.handler;
  // glibc's restorer stays. No handler of the host's may run on a parked thread.
  action.handler = Handle;
  action.flags |= SA_RESTART | SA_ONSTACK;
  action.mask = os::kAllSignals;
  return action.Install(kStopSignal);
}

void Open(size_t spinners) {
  spinners_left = static_cast<int>(spinners);
  awaited = UINT32_MAX;
  parked = nullptr;
}

int Send(int process_id, int thread_id) {
  siginfo_t info{};
  info.si_signo = kStopSignal;
  info.si_code = SI_QUEUE;
  info.si_pid = process_id;
  info.si_value.sival_int = kOurValue;
  return static_cast<int>(
      -os::Call(SYS_rt_tgsigqueueinfo, process_id, thread_id, kStopSignal, &info));
}

bool AwaitParked(uint32_t count, int64_t deadline) {
  for (const int64_t spin_end = os::Now() + kSpinTime; MaySpin() && os::Now() < spin_end;
       os::Yield()) {
    if (parked_count >= count) return true;
  }
  awaited = count;
  for (uint32_t seen = parked_count; seen < count; seen = parked_count) {
    if (!os::Wait(parked_count, seen, deadline)) return false;
  }
  return true;
}

const ParkedThread* FirstParked() { return parked; }

uint32_t ReleaseAll() {
  ParkedThread* first = parked.exchange(&closed);
  uint32_t count = 0;
  for (const ParkedThread* thread = first; thread != nullptr; thread = thread->next) ++count;
  // A thread that has joined the list but not yet counted itself would count in the next stop.
  while (!AwaitParked(count, kNever)) {
  }
  parked_count = 0;
  while (first != nullptr) std::exchange(first, first->next)->released = true;
  ++releases;
  os::Wake(releases);
  return count;
}

uint32_t LateArrivals() { return late_arrivals; }

bool AwaitLateArrival(uint32_t seen, int64_t deadline) {
  while (late_arrivals == seen && os::Wait(late_arrivals, seen, deadline)) {
  }
  return late_arrivals != seen;
}

void ResetAfterFork() {
  parked = &closed;
  parked_count = 0;
  CriticalSection::Defer(nullptr);
}

}  // namespace stop_signal

}  // namespace tidemark
