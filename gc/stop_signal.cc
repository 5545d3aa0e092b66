#include "gc/stop_signal.h"

#include <linux/futex.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <utility>

#include "allocator/bits.h"
#include "allocator/critical_section.h"
#include "allocator/os.h"

namespace tidemark {
namespace stop_signal {
namespace {

constexpr int kSignal = 33;
constexpr int kOurValue = 0x7469646d;
constexpr size_t kMaskBytes = 8;
constexpr int64_t kSpinTime = 100 * kMicrosecond;
constexpr int64_t kParkedSpinTime = 20 * kMillisecond;

struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  unsigned long flags;
  void (*restorer)();
  uint64_t mask;
};

// Every access is sequentially consistent: a thread counts itself and then reads `awaited`, while
// the collector sets `awaited` and then reads the count, and one of them must see the other.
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

void Park(const ucontext_t& context) {
  const int core =
      arch::WasInSyscall(context) && !this_host_thread.wants_to_run ? -1 : os::CurrentCore();
  ParkedThread self{parked.load(), os::ThreadId(), core, &context, &this_host_thread, false};
  do {
    if (self.next == &closed) {
      ++late_arrivals;
      return os::Wake(late_arrivals);
    }
  } while (!parked.compare_exchange_weak(self.next, &self));
  if (++parked_count >= awaited) os::Wake(parked_count);
  if (core >= 0 && --spinners_left >= 0) {
    for (const int64_t end = os::Now() + kParkedSpinTime; !self.released && os::Now() < end;)
      os::Yield();
  }
  for (uint32_t seen = releases; !self.released; seen = releases) os::Wait(releases, seen);
}

// Lets in the signals that the interrupted code accepts, and says whether a handler ran.
bool DeliverHostSignals(const ucontext_t& context) {
  timespec no_time{};
  uint64_t mask = *reinterpret_cast<const uint64_t*>(&context.uc_sigmask);
  mask |= uint64_t{1} << (kSignal - 1);
  return os::Call(SYS_ppoll, nullptr, 0, &no_time, &mask, kMaskBytes) == -EINTR;
}

// The kernel has set the call up to start again after our handler. It would then also start again
// after a handler of the host's that is meant to end it.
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

bool AnyPendingSignalInterrupts(const ucontext_t& context) {
  uint64_t pending = 0;
  os::Call(SYS_rt_sigpending, &pending, kMaskBytes);
  bool any = false;
  ForEachBit(pending & ~*reinterpret_cast<const uint64_t*>(&context.uc_sigmask), [&](size_t bit) {
    KernelAction action{};
    os::Call(SYS_rt_sigaction, bit + 1, nullptr, &action, kMaskBytes);
    any = any || (action.flags & SA_RESTART) == 0;
  });
  return any;
}

void Handle(int signal, siginfo_t* info, void* raw_context) {
  if (info->si_code != SI_QUEUE || info->si_value.sival_int != kOurValue) {
    return glibc_handler.load()(signal, info, raw_context);
  }
  if (CriticalSection::Active()) return CriticalSection::Defer(SendToSelf);
  auto& context = *static_cast<ucontext_t*>(raw_context);
  Park(context);
  if (this_host_thread.in_wait && arch::JustLeftSyscall(context)) {
    // Two stops in a row can interrupt at the same place, so a host signal ends the wait for good.
    if (DeliverHostSignals(context)) this_host_thread.in_wait = false;
    this_host_thread.result_at_stop = arch::SyscallResult(context);
  } else if (IsRestartingAWait(context) && AnyPendingSignalInterrupts(context) &&
             DeliverHostSignals(context)) {
    arch::SkipSyscall(context, -EINTR);
    this_host_thread.in_wait = false;
  }
}

}  // namespace

bool Install() {
  KernelAction action{};
  if (os::Call(SYS_rt_sigaction, kSignal, nullptr, &action, kMaskBytes) != 0) return false;
  if (action.handler == Handle) return true;
  if ((action.flags & SA_SIGINFO) == 0) return false;
  glibc_handler = action.handler;
  // glibc's restorer stays. No handler of the host's may run on a parked thread.
  action.handler = Handle;
  action.flags |= SA_RESTART | SA_ONSTACK;
  action.mask = ~uint64_t{0};
  return os::Call(SYS_rt_sigaction, kSignal, &action, nullptr, kMaskBytes) == 0;
}

void Open(size_t spinners) {
  spinners_left = static_cast<int>(spinners);
  awaited = UINT32_MAX;
  parked = nullptr;
}

int Send(int process_id, int thread_id) {
  siginfo_t info{};
  info.si_signo = kSignal;
  info.si_code = SI_QUEUE;
  info.si_pid = process_id;
  info.si_value.sival_int = kOurValue;
  return static_cast<int>(-os::Call(SYS_rt_tgsigqueueinfo, process_id, thread_id, kSignal, &info));
}

bool AwaitParked(uint32_t count, int64_t deadline) {
  for (const int64_t spin_end = os::Now() + kSpinTime; os::Now() < spin_end; os::Yield()) {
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
