#include "host/snapshot.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "host/lifted_protection.h"
#include "host/memory/memory_reader.h"
#include "host/proc/limits.h"
#include "host/proc/os_pages.h"

namespace tidemark {

namespace {

// An estimate of how fast one core can use up memory through copy-on-write faults.
constexpr size_t kCopiedBytesPerMillisecond = 8 * kMiB;

// One snapshot exists at a time. The lock keeps its pid from being reaped, and so reused, during a
// kill. `copy_pid` is sequentially consistent: it is set during a stop, and a thread about to exec
// waits for the stop to end and must then see it.
constinit Lock copy_lock;
constinit std::atomic<uint32_t> copy_pid = 0;

void KillCopy() {
  Locked locked(copy_lock);
  if (copy_pid != 0) os::Call(SYS_kill, copy_pid.load(), SIGKILL);
}

bool IsWithheld(const Mapping& mapping) {
  return mapping.may_hold_roots &&
         (mapping.not_forked || mapping.wiped_on_fork || mapping.from_huge_pool);
}

bool Advise(const Mapping& mapping, int if_not_forked, int if_wiped) {
  const auto advise = [&](int advice) {
    return os::Call(SYS_madvise, mapping.range.start, mapping.range.size(), advice) == 0;
  };
  const bool first = !mapping.not_forked || advise(if_not_forked);
  return (!mapping.wiped_on_fork || advise(if_wiped)) && first;
}

}  // namespace

int Channel::Read(void* buffer, size_t bytes) {
  if (owner_ == nullptr) return socket_.ReadExactly(buffer, bytes);
  for (Range rest = Range::Sized(AddressOf(buffer), bytes); !rest.empty();) {
    const long size = os::Call(SYS_recvfrom, socket_.descriptor(), rest.start, rest.size(),
                               MSG_DONTWAIT, nullptr, nullptr);
    if (size <= 0 && (size != -EAGAIN || !owner_->AwaitInput(socket_))) return EPIPE;
    rest.start += std::max(size, 0L);
  }
  return 0;
}

Snapshot::~Snapshot() { Reap(); }

void Snapshot::Kill() {
  channel_ = Channel();
  KillCopy();
}

int Snapshot::Reap() {
  Kill();
  if (copy_pid == 0) return 0;
  siginfo_t ended{};
  while (os::Call(SYS_waitid, P_PID, copy_pid.load(), &ended, WEXITED | WNOWAIT | __WALL) ==
         -EINTR) {
  }
  {
    Locked locked(copy_lock);
    os::Call(SYS_wait4, copy_pid.load(), nullptr, WNOHANG | __WALL);
    copy_pid = 0;
  }
  os::Wake(copy_pid);
  return ended.si_status;
}

void Snapshot::EndAny() {
  KillCopy();
  const int64_t deadline = os::Now() + 5 * kSecond;
  for (uint32_t pid = copy_pid; pid != 0 && os::Wait(copy_pid, pid, deadline); pid = copy_pid) {
  }
}

void Snapshot::ResetAfterFork() {
  new (&copy_lock) Lock;
  copy_pid = 0;
}

// Only smaps says which mappings a child would not inherit, and reading it doubles the pause. So
// the copy reads it instead. If the copy finds such a mapping, the next try reads smaps in the
// stop.
Doubt Snapshot::Take(absl::FunctionRef<void()> in_stop, absl::FunctionRef<void(Channel&)> in_copy) {
  const size_t resident = Limits(process_.proc.root).ResidentBytes();
  reserve_bytes_ = std::clamp(resident / 8, 4 * kMiB, 256 * kMiB);
  // For the copy's page tables and its own records.
  if (!HasHeadroom(resident / 32)) return Doubt::kNoHeadroom;
  if (Doubt doubt = Clone(in_stop, in_copy)) return doubt;
  saved_bytes_.Reset();
  const Doubt doubt = AwaitDoubt();
  if (doubt == Doubt::kIncompleteSnapshot) {
    process_.withholds_mappings = true;
    Reap();
  }
  return doubt;
}

Doubt Snapshot::AwaitDoubt() {
  Doubt doubt;
  return channel_.Receive(doubt) ? doubt : Failure();
}

bool Snapshot::AwaitInput(const File& socket) {
  while (true) {
    const int64_t time = std::max<int64_t>(0, next_look_at_ - os::Now());
    pollfd input{socket.descriptor(), POLLIN, 0};
    timespec timeout{time / kSecond, time % kSecond};
    if (os::Call(SYS_ppoll, &input, 1, &timeout, nullptr, 0) != 0) return true;
    if (HasHeadroom(0)) continue;
    ran_short_ = true;
    Reap();
    return false;
  }
}

// Each OS page that the host writes while the copy lives is duplicated. Running out of memory must
// be avoided, since systemd and the like stop the whole service if the kernel kills any part of it.
// Also schedules the next check for before the host can have used up the spare memory.
bool Snapshot::HasHeadroom(size_t extra_bytes) {
  const size_t headroom = Limits(process_.proc.root).HeadroomBytes();
  if (headroom < reserve_bytes_ + extra_bytes) return false;
  const size_t spare = headroom - reserve_bytes_ - extra_bytes;
  const size_t milliseconds = spare / (kCopiedBytesPerMillisecond * process_.world.cores());
  next_look_at_ =
      os::Now() + static_cast<int64_t>(std::clamp<size_t>(milliseconds, 1, 100)) * kMillisecond;
  return true;
}

Doubt Snapshot::Clone(absl::FunctionRef<void()> in_stop,
                      absl::FunctionRef<void(Channel&)> in_copy) {
  int ends[2];
  if (os::Call(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, &ends[0]) != 0) {
    return Doubt::kCannotClone;
  }
  channel_ = Channel(File(ends[0]), this);
  ran_short_ = false;
  Channel other_end{File(ends[1])};
  const int parent = os::ProcessId();
  if (Doubt doubt = process_.StopAndSurvey(/*with_flags=*/process_.withholds_mappings))
    return doubt;
  saved_.Clear();
  if (process_.withholds_mappings) LiftWithholding();
  ListSharedRoots();
  Doubt doubt = Save();
  if (!doubt) {
    in_stop();
    const long pid = os::Call(SYS_clone, 0);
    if (pid == 0) {
      channel_ = Channel();
      channel_ = std::move(other_end);
      RunCopy(parent, in_copy);
    }
    if (pid < 0) doubt = Doubt::kCannotClone;
    copy_pid = std::max(pid, 0L);
  }
  if (process_.withholds_mappings) RestoreWithholding();
  process_.Resume();
  return doubt;
}

// Lets the copy inherit MADV_DONTFORK and MADV_WIPEONFORK mappings. Those that it cannot inherit
// safely are listed in `saved_`, to be copied by hand. If any OS pages are pinned, that means all
// of them: on older kernels, sharing pinned memory with a child detaches it from its device.
void Snapshot::LiftWithholding() {
  const bool may_lend = !process_.proc.CountsPinnedPages();
  for (const Mapping& mapping : process_.roots.map()) {
    if (!IsWithheld(mapping) ||
        (may_lend && !mapping.from_huge_pool && Advise(mapping, MADV_DOFORK, MADV_KEEPONFORK)))
      continue;
    OsPages(process_.proc).ForEachUsed(mapping.range, mapping.file_backed, [&](Range used) {
      saved_.PushBack(used);
    });
  }
}

void Snapshot::RestoreWithholding() {
  const MemoryMap& map = process_.roots.map();
  for (const Mapping& mapping : map) {
    if (IsWithheld(mapping)) Advise(mapping, MADV_DONTFORK, MADV_WIPEONFORK);
  }
  process_.withholds_mappings = std::any_of(map.begin(), map.end(), IsWithheld);
}

// Registered roots in shared mappings are copied by hand, or they would keep changing in the copy.
void Snapshot::ListSharedRoots() {
  for (const RootRegistry::Entry& entry : process_.roots.registered()) {
    for (const Mapping& mapping : process_.roots.map().Overlapping(entry.range)) {
      const Range pages = entry.range.Outward(os::PageBytes()).Intersect(mapping.range);
      if (!entry.excluded && !mapping.may_hold_roots && !pages.empty()) saved_.PushBack(pages);
    }
  }
}

Doubt Snapshot::Save() {
  if (saved_.empty() && !saved_.lost_elements()) return {};
  LiftedProtection protection(process_);
  if (Doubt doubt = protection.Lift()) return doubt;
  size_t bytes = 0;
  for (const Range range : saved_) bytes += range.size();
  if (!HasHeadroom(2 * bytes)) return Doubt::kNoHeadroom;
  if (saved_.lost_elements() || !saved_bytes_.Reserve(bytes)) return Doubt::kOutOfMemory;
  char* to = saved_bytes_.data();
  for (const Range range : saved_) {
    if (!MemoryReader(process_.proc.memory).Copy(range, std::exchange(to, to + range.size())))
      return Doubt::kUnreadableMemory;
  }
  return {};
}

void Snapshot::RunCopy(int parent, absl::FunctionRef<void(Channel&)> in_copy) {
  os::Call(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (os::Call(SYS_getppid) == parent) {
    os::Call(SYS_prctl, PR_SET_NAME, &"tidemark-scan"[0]);
    const rlimit no_core{};
    os::Call(SYS_prlimit64, 0, RLIMIT_CORE, &no_core, nullptr);
    // If memory runs out, the kernel is to kill this and not the host.
    process_.proc.root.OpenInside("self/oom_score_adj", O_WRONLY).WriteAll("1000", 4);
    process_.proc.OpenOwn();
    process_.proc.in_snapshot = true;

    Doubt doubt = process_.withholds_mappings ? Doubt() : CheckAllWasInherited();
    if (!doubt) doubt = Restore();
    if (channel_.Send(doubt) && !doubt) in_copy(channel_);
  }
  while (true) os::Call(SYS_exit_group, 0);
}

Doubt Snapshot::CheckAllWasInherited() {
  MemoryMap own(process_.metadata);
  if (Doubt doubt = own.Read(process_.proc.smaps)) return doubt;
  for (const Mapping& mapping : process_.roots.map()) {
    const Mapping* inherited = own.Find(mapping.range.start);
    if (mapping.may_hold_roots && (inherited == nullptr || IsWithheld(*inherited)))
      return Doubt::kIncompleteSnapshot;
  }
  return {};
}

Doubt Snapshot::Restore() {
  for (const Mapping& mapping : process_.roots.map()) {
    if (mapping.readable || process_.proc.reads_protected || !mapping.may_hold_roots) continue;
    // mprotect fails on a sealed mapping.
    if (os::Call(SYS_mprotect, mapping.range.start, mapping.range.size(), PROT_READ) != 0 &&
        process_.roots.MayHoldAny(mapping))
      return Doubt::kUnreadableMemory;
  }
  const char* from = saved_bytes_.data();
  for (const Range range : saved_) {
    if (os::Call(SYS_mmap, range.start, range.size(), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1) < 0) {
      return Doubt::kOutOfMemory;
    }
    std::memcpy(At(range.start), std::exchange(from, from + range.size()), range.size());
  }
  return {};
}

}  // namespace tidemark
