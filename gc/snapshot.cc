#include "gc/snapshot.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "gc/memory_reader.h"
#include "gc/page_map.h"

namespace tidemark {

namespace {

constexpr int kMaxAttempts = 3;

// One snapshot exists at a time. The lock keeps its pid from being reaped, and so reused, during a
// kill. Sequentially consistent: it is set in a stop, which an exec waits for before it looks.
constinit Lock copy_lock;
constinit std::atomic<uint32_t> copy_pid = 0;

void KillCopy() {
  Locked locked(copy_lock);
  if (copy_pid != 0) os::Call(SYS_kill, copy_pid.load(), SIGKILL);
}

bool IsCovered(Range range, const Vector<Range>& by) {
  return std::any_of(by.begin(), by.end(), [&](Range each) { return each.Contains(range); });
}

}  // namespace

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

// Only smaps says which mappings a child lacks, and it is far too slow for a stop. So the copy
// finds out, and the next attempt saves their contents by hand.
Doubt Snapshot::Take(absl::FunctionRef<void()> in_stop, absl::FunctionRef<void(Channel&)> in_copy) {
  Vector<Range> missing(process_.heap.metadata());
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    if (Doubt doubt = Clone(in_stop, in_copy)) return doubt;
    saved_bytes_.Reset();
    if (Doubt doubt = channel_.ReceiveDoubt()) return doubt;
    if (!channel_.Receive(missing)) return kSnapshotDied;
    const bool whole = std::all_of(missing.begin(), missing.end(), [&](Range range) {
      return IsCovered(range, process_.not_inherited);
    });
    process_.not_inherited.Swap(missing);
    if (whole) return {};
    Reap();
  }
  return Doubt("mappings that a snapshot does not inherit kept changing");
}

Doubt Snapshot::Clone(absl::FunctionRef<void()> in_stop,
                      absl::FunctionRef<void(Channel&)> in_copy) {
  int ends[2];
  if (os::Call(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, &ends[0]) != 0) {
    return kCannotClone;
  }
  channel_ = Channel(File(ends[0]));
  Channel other_end{File(ends[1])};
  const int parent = os::ProcessId();
  if (Doubt doubt = process_.StopAndSurvey()) return doubt;
  Doubt doubt = SaveWhatIsNotInherited();
  if (!doubt) {
    in_stop();
    const long pid = os::Call(SYS_clone, 0);
    if (pid == 0) {
      channel_ = Channel();
      channel_ = std::move(other_end);
      RunCopy(parent, in_copy);
    }
    if (pid < 0) doubt = kCannotClone;
    copy_pid = std::max(pid, 0L);
  }
  process_.Resume();
  return doubt;
}

Doubt Snapshot::SaveWhatIsNotInherited() {
  const MemoryReader reader(process_.proc.memory);
  saved_.Clear();
  size_t bytes = 0;
  const auto save = [&](Range pages) {
    saved_.PushBack({pages, std::exchange(bytes, bytes + pages.size())});
  };
  for (const Range range : process_.not_inherited) {
    PageMap(process_.proc.pagemap).ForEachUsed(range, /*file_backed=*/false, save);
  }
  // What is shared would go on changing under the copy.
  for (const RootRegistry::Entry& entry : process_.roots.registered()) {
    for (const Mapping& mapping : process_.roots.map()) {
      const Range pages = entry.range.Outward(os::PageBytes()).Intersect(mapping.range);
      if (!entry.excluded && !mapping.may_hold_roots && !pages.empty()) save(pages);
    }
  }
  if (saved_.lost_elements() || !saved_bytes_.Reserve(bytes)) return kOutOfMemory;
  for (const Saved& saved : saved_) {
    if (!reader.Copy(saved.range, saved_bytes_.data() + saved.offset)) return kUnreadableMemory;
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

    Vector<Range> missing(process_.heap.metadata());
    Doubt doubt = FindWhatIsNotInherited(missing);
    if (!doubt) doubt = Restore();
    if (channel_.Send(doubt) && !doubt && channel_.Send(missing)) in_copy(channel_);
  }
  while (true) os::Call(SYS_exit_group, 0);
}

Doubt Snapshot::FindWhatIsNotInherited(Vector<Range>& missing) {
  MemoryMap own(process_.heap.metadata());
  if (Doubt doubt = own.Read(process_.proc.root.OpenInside("thread-self/smaps"))) return doubt;

  for (const Mapping& mapping : process_.roots.map()) {
    const Mapping* inherited = own.Find(mapping.range.start);
    if (mapping.may_hold_roots && (inherited == nullptr || inherited->not_inherited)) {
      missing.PushBack(mapping.range);
    }
  }
  return missing.lost_elements() ? kOutOfMemory : Doubt();
}

Doubt Snapshot::Restore() {
  for (const Mapping& mapping : process_.roots.map()) {
    if (mapping.readable || MemoryReader(process_.proc.memory).reads_protected()) continue;
    if (mapping.may_hold_roots)
      os::Call(SYS_mprotect, mapping.range.start, mapping.range.size(), PROT_READ);
  }
  for (const Saved& saved : saved_) {
    if (os::Call(SYS_mmap, saved.range.start, saved.range.size(), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1) < 0) {
      return kOutOfMemory;
    }
    std::memcpy(At(saved.range.start), saved_bytes_.data() + saved.offset, saved.range.size());
  }
  return {};
}

}  // namespace tidemark
