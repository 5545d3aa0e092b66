#include "host/threads/world.h"

#include <algorithm>
#include <array>

#include "base/bits.h"
#include "host/threads/own_thread.h"

namespace tidemark {
namespace {

constexpr int64_t kFirstPatience = 15 * kMillisecond;
constexpr int64_t kPatience = 500 * kMillisecond;
constexpr int64_t kLatenessLimit = kSecond;
constexpr int64_t kFirstProbeAfter = 500 * kMicrosecond;
// A thread's CallSite is used only if it is this close to the stack pointer. No signal frame fits
// in between, so no host handler can have interrupted the wait.
constexpr size_t kMaxWaitDepth = 1024;

// Sequentially consistent: an exec counts itself and then reads `stopping`, and a stop does the
// reverse. One must see the other, or the stop could signal a thread that is in exec.
constinit std::atomic<uint32_t> execs_in_progress = 0;
constinit std::atomic<uint32_t> stopping = 0;

}  // namespace

void World::HoldOffStops() {
  ++execs_in_progress;
  while (stopping != 0) os::Wait(stopping, 1);
  // An abandoned stop may have left its signal pending. Any system call gets it delivered.
  os::ThreadId();
}

void World::AllowStops() { --execs_in_progress; }

void World::ResetAfterFork() {
  execs_in_progress = 0;
  stopping = 0;
  stop_signal::ResetAfterFork();
}

// A thread may be slow to park, because it is in an uninterruptible call or is not scheduled. The
// others are then resumed until it responds, and the stop is retried with twice the timeout
// (`patience`): 15 ms, 30 ms, and so on up to 960 ms.
Doubt World::Stop() {
  if (!stop_signal::Install()) return Doubt::kNoStopSignal;
  for (int64_t patience = kFirstPatience;; patience *= 2) {
    const uint32_t late_arrivals = stop_signal::LateArrivals();
    const Doubt doubt = TryStop(patience);
    if (doubt != Doubt::kThreadIsLate || patience > kPatience) return doubt;
    SignalStack::NoteLateThread();
    if (!AwaitLateThread(late_arrivals)) return doubt;
  }
}

// Returns true once a late thread has taken the signal or ended, so that a retry is worthwhile. It
// may have parked just before the last Resume.
bool World::AwaitLateThread(uint32_t late_arrivals) const {
  if (released_ > Count(Status::kParked)) return true;
  const auto has_ended = [&](const Known& thread) {
    return thread.status == Status::kSignalled && Probe(thread.id) != Status::kSignalled;
  };
  for (const int64_t deadline = os::Now() + kLatenessLimit; os::Now() < deadline;) {
    if (stop_signal::AwaitLateArrival(late_arrivals, os::Now() + kFirstPatience) ||
        std::any_of(known_.begin(), known_.end(), has_ended)) {
      return true;
    }
  }
  return false;
}

Doubt World::TryStop(int64_t patience) {
  const int64_t deadline = os::Now() + kPatience;
  for (stopping = 1; execs_in_progress != 0; stopping = 1) {
    stopping = 0;
    os::Wake(stopping);
    if (os::Now() > deadline) return Doubt::kExecInProgress;
    os::Sleep(200 * kMicrosecond);
  }
  stopped_at_ = os::Now();
  stop_signal::Open(cores_ - 1);
  Doubt doubt = ParkAll(patience);
  if (!doubt) {
    threads_.Clear();
    registers_.Clear();
    running_threads_ = 0;
    busy_cores_ = {};
    for (const auto* thread = stop_signal::FirstParked(); thread; thread = thread->next) {
      Record(*thread);
    }
    if (threads_.lost_elements() || registers_.lost_elements()) doubt = Doubt::kOutOfMemory;
  }
  doubt ? Resume() : AllocationBan::SetForProcess(true);
  return doubt;
}

int64_t World::PauseSoFar() const {
  const int64_t now = os::Now();
  int64_t first = now;
  for (const auto* thread = stop_signal::FirstParked(); thread; thread = thread->next)
    first = std::min(first, thread->since);
  return now - std::max(first, stopped_at_);
}

void World::Resume() {
  AllocationBan::SetForProcess(false);
  // Record the pause first, since a thread that wakes may preempt this one.
  if (stop_signal::FirstParked() != nullptr) pauses_.Add(PauseSoFar());
  stopping = 0;
  if (execs_in_progress != 0) os::Wake(stopping);
  released_ = stop_signal::ReleaseAll();
}

// A listing of /proc can miss threads while others start or end, so this repeats until the kernel's
// thread count matches the threads accounted for.
Doubt World::ParkAll(int64_t patience) {
  const int64_t deadline = stopped_at_ + kPatience;
  known_.Clear();
  while (os::Now() < deadline) {
    bool any_new = false;
    if (Doubt doubt = listed_.Read()) return doubt;
    if (Doubt doubt = SignalNewThreads(any_new)) return doubt;
    if (Doubt doubt = AwaitSignalled(patience)) return doubt;
    const size_t deaf = Count(Status::kDeaf);
    const size_t own = OwnThread::Count();
    if (deaf != 0 && any_new) continue;
    if (listed_.CountNow() != Count(Status::kParked) + own + deaf) continue;
    deaf_.Clear();
    for (const Known& thread : known_) {
      if (thread.status == Status::kDeaf) deaf_.PushBack(thread.id);
    }
    return {};
  }
  return Doubt::kThreadsChurn;
}

Doubt World::SignalNewThreads(bool& any_new) {
  // Forget the threads that may have ended, or been ours, so that they are examined again.
  known_.Resize(std::remove_if(known_.begin(), known_.end(),
                               [&](const Known& thread) {
                                 return thread.status != Status::kParked &&
                                        (thread.status != Status::kDeaf ||
                                         !listed_.Contains(thread.id));
                               }) -
                known_.begin());
  const size_t already_known = known_.size();
  std::array<int, 64> own{};
  size_t own_count = 0;
  OwnThread::ForEach([&](int id, Range) { own[own_count++ % own.size()] = id; });
  const int process = os::ProcessId();
  for (int id : listed_) {
    if (std::find(own.begin(), own.end(), id) != own.end() ||
        std::binary_search(known_.begin(), known_.begin() + already_known, Known{id, {}},
                           [](const Known& a, const Known& b) { return a.id < b.id; })) {
      continue;
    }
    const bool was_deaf = std::find(deaf_.begin(), deaf_.end(), id) != deaf_.end();
    const Status status = was_deaf ? Probe(id) : Status::kSignalled;
    const int error = status == Status::kSignalled ? stop_signal::Send(process, id) : 0;
    if (error != 0 && error != ESRCH) return Doubt::kCannotSignal;
    if (!known_.PushBack({id, error != 0 ? Status::kGone : status})) return Doubt::kOutOfMemory;
    any_new = true;
  }
  std::sort(known_.begin(), known_.end(),
            [](const Known& a, const Known& b) { return a.id < b.id; });
  return {};
}

// The `patience` timeout restarts whenever another thread responds.
Doubt World::AwaitSignalled(int64_t patience) {
  int64_t deadline = os::Now() + patience;
  for (int64_t wait = kFirstProbeAfter;; wait = std::min(2 * wait, patience)) {
    const size_t missing = Count(Status::kSignalled);
    const auto expected = static_cast<uint32_t>(missing + Count(Status::kParked));
    stop_signal::AwaitParked(expected, std::min(deadline, os::Now() + wait));
    for (const auto* parked = stop_signal::FirstParked(); parked; parked = parked->next) {
      if (Known* thread = FindKnown(parked->id)) thread->status = Status::kParked;
    }
    for (Known& thread : known_) {
      if (thread.status == Status::kSignalled) thread.status = Probe(thread.id);
    }
    if (Count(Status::kSignalled) == 0) return {};
    if (Count(Status::kSignalled) < missing) deadline = os::Now() + patience;
    if (os::Now() >= deadline) return Doubt::kThreadIsLate;
  }
}

World::Known* World::FindKnown(int id) const {
  Known* found = std::partition_point(known_.begin(), known_.end(),
                                      [&](const Known& thread) { return thread.id < id; });
  return found != known_.end() && found->id == id ? found : nullptr;
}

size_t World::Count(Status status) const {
  return std::count_if(known_.begin(), known_.end(),
                       [&](const Known& thread) { return thread.status == status; });
}

// kSignalled stands for a thread that can answer.
World::Status World::Probe(int id) const {
  const ThreadList::Health health = listed_.HealthOf(id);
  if (health == ThreadList::Health::kGone) return Status::kGone;
  return health == ThreadList::Health::kDeaf ? Status::kDeaf : Status::kSignalled;
}

void World::Record(const ParkedThread& thread) {
  const ucontext_t& context = *thread.context;
  const uintptr_t stack_pointer = arch::StackPointer(context);
  uintptr_t lowest_live = stack_pointer - arch::kRedZoneBytes;
  const CallSite* site = thread.host->waiting_at;
  if (site != nullptr && AddressOf(site) - stack_pointer < kMaxWaitDepth) {
    lowest_live = site->stack_pointer;
    registers_.Append(site->registers.data(), site->registers.size());
    registers_.PushBack(stack_pointer);  // A fiber's stack may be a block.
  } else {
    register_layout_.ForEachArea(context, [&](const void* area, size_t bytes) {
      registers_.Append(static_cast<const uintptr_t*>(area), bytes / kWordBytes);
    });
    if (thread.was_running) ++running_threads_;
    if (thread.core >= 0)
      Bitmap(busy_cores_.data()).Set(thread.core % (busy_cores_.size() * kWordBits));
  }
  // If a host handler is running on our signal stack, which is not a root, save its frames too.
  if (const Range own = thread.host->signal_stack.own(); own.Contains(lowest_live)) {
    const Range live = Range{lowest_live, own.end}.Inward(kWordBytes);
    registers_.Append(At<const uintptr_t>(live.start), live.size() / kWordBytes);
  }
  // The kernel may hold the only pointer to a signal stack that the host allocated.
  registers_.PushBack(AddressOf(context.uc_stack.ss_sp));
  const Range signal_stack =
      Range::Sized(AddressOf(context.uc_stack.ss_sp), context.uc_stack.ss_size);
  threads_.PushBack(
      {thread.id, lowest_live, thread.host->stack,
       signal_stack.Contains(stack_pointer) || thread.host->signal_stack.was_ever_local(),
       registers_.size(), AddressOf(thread.host)});
}

}  // namespace tidemark
