// Wrappers of thread creation, and of calls that our own threads would make fail: unshare, setns
// and changes of credentials. Also of chroot, which would hide /proc from an idle service thread.

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <threads.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "host/threads/host_thread.h"
#include "shim/export.h"
#include "shim/life_cycle.h"
#include "shim/runtime.h"
#include "shim/thread_state.h"
#include "shim/wrappers/mapping_sites.h"

namespace tidemark {

namespace {

// What pthread_create hands to the new thread. It lives in root memory, since `argument` may be the
// only pointer to a block.
template <typename Result>
struct NewThread {
  static Result Start(void* raw) {
    auto* thread = static_cast<NewThread*>(raw);
    Result (*const main)(void*) = thread->main;
    void* argument = thread->argument;
    this_thread.stack_is_supplied = thread->stack_is_supplied;
    // Register our destructor now. If the thread first allocated in its last round of destructors,
    // it would be too late.
    this_thread.Watch();
    this_thread.PrepareForStops();
    if (MappingLog* log = thread->stack_is_supplied ? nullptr : MappingLogIfUsable())
      log->Add({this_host_thread.stack, thread->site, /*is_stack=*/true});
    this_thread.SetRegion(thread->region);
    thread->Discard();
    return main(argument);
  }

  void Discard() {
    explicit_bzero(static_cast<void*>(this), sizeof(*this));  // Free records are scanned too.
    Runtime::Existing().root_memory.Delete(this);
  }

  Result (*main)(void*);
  void* volatile argument;
  bool stack_is_supplied;
  Region* region = nullptr;
  SiteId site = kUnknownSite;
};

// Calls create(main, argument), which returns zero if it succeeds.
template <typename Result, typename Create>
int CreateThread(NewThread<Result> wanted, int if_no_memory, Create create) {
  Region* region = this_thread.region;
  if (region != nullptr && region->settings().inherited && region->Enter()) wanted.region = region;
  if (MappingLogIfUsable() != nullptr) wanted.site = SiteOfThisCall(Allocator::kThread);
  // glibc's allocations for a thread outlive the thread, and do not belong in the region.
  const OutsideRegion outside;
  auto* thread = Runtime::Get().root_memory.New<NewThread<Result>>(wanted);
  const int error = thread != nullptr ? create(NewThread<Result>::Start, thread) : if_no_memory;
  if (error != 0 && thread != nullptr) thread->Discard();
  if (error != 0 && wanted.region != nullptr) region->Leave();
  return error;
}

// glibc stores the stack's end, which is null unless the host set it, and reports end minus size as
// the start.
bool SuppliesStack(const pthread_attr_t* attributes) {
  void* start = nullptr;
  size_t bytes = 0;
  if (attributes != nullptr) pthread_attr_getstack(attributes, &start, &bytes);
  return AddressOf(start) + bytes != 0;
}

// Runs `call` with our threads ended. When restarted, they inherit whatever it changed.
template <typename Call>
int CallAlone(Call call, int error_if_busy) {
  int error = error_if_busy;
  life_cycle.WithoutOwnThreads([&] { error = call() == 0 ? 0 : errno; });
  return Status(error);
}

// For calls that fail in a multi-threaded process: on such a failure, retries without our threads.
template <typename Call>
int RetryAlone(Call call) {
  const int host_errno = errno;
  if (call() == 0) return 0;
  if ((errno != EINVAL && errno != EUSERS) || !life_cycle.BelongsToThisProcess()) return -1;
  return CallAlone(call, std::exchange(errno, host_errno));
}

// False if /proc is unreachable, or if new children would go into another pid namespace.
bool CouldOurThreadsStartAgain() {
  const auto target = [](const char* link) {
    std::array<char, 32> name{};
    os::Call(SYS_readlinkat, AT_FDCWD, link, name.data(), name.size());
    return name;
  };
  const auto own = target("/proc/thread-self/ns/pid");
  return own[0] != '\0' && own == target("/proc/thread-self/ns/pid_for_children");
}

uint64_t EffectiveCapabilities(int thread) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, thread};
  std::array<__user_cap_data_struct, 2> sets{};
  os::Call(SYS_capget, &header, sets.data());
  return sets[0].effective | uint64_t{sets[1].effective} << 32;
}

// glibc repeats a change of credentials on every thread, and aborts if only some succeed. So if our
// threads' capabilities differ from the caller's, they are ended for the call.
template <typename Function, typename... Arguments>
int ChangeCredentials(Function* change, Arguments... arguments) {
  life_cycle.Rouse();
  const ServiceThread* thread = Runtime::Existing().service_thread;
  if (thread == nullptr || !life_cycle.BelongsToThisProcess() ||
      EffectiveCapabilities(0) == EffectiveCapabilities(thread->id())) {
    return change(arguments...);
  }
  return CallAlone([&] { return change(arguments...); }, EAGAIN);
}

}  // namespace

TIDEMARK_EXPORT int pthread_create(pthread_t* handle, const pthread_attr_t* attributes,
                                   void* (*main)(void*), void* argument) noexcept {
  return CreateThread<void*>(
      {main, argument, SuppliesStack(attributes)}, EAGAIN, [&](auto* start, void* thread) {
        return TIDEMARK_NEXT(pthread_create)(handle, attributes, start, thread);
      });
}

TIDEMARK_EXPORT int thrd_create(thrd_t* handle, thrd_start_t main, void* argument) {
  static_assert(thrd_success == 0);
  return CreateThread<int>(
      {main, argument, /*stack_is_supplied=*/false}, thrd_nomem,
      [&](auto* start, void* thread) { return TIDEMARK_NEXT(thrd_create)(handle, start, thread); });
}

TIDEMARK_EXPORT int unshare(int flags) noexcept {
  const auto call = [&] { return TIDEMARK_NEXT(unshare)(flags); };
  // These flags affect only the calling thread, but ours must see the same files and sockets as the
  // main thread, so they are restarted. After CLONE_NEWPID, no thread could be started.
  const bool follow = (flags & (CLONE_FS | CLONE_NEWNS | CLONE_NEWNET)) != 0 &&
                      (flags & CLONE_NEWPID) == 0 && this_thread.is_main &&
                      life_cycle.BelongsToThisProcess() && CouldOurThreadsStartAgain();
  int error = 0;
  const bool called =
      follow && life_cycle.WithoutOwnThreads([&] { error = call() == 0 ? 0 : errno; });
  return called ? Status(error) : RetryAlone(call);
}

TIDEMARK_EXPORT int setns(int descriptor, int type) noexcept {
  return RetryAlone([&] { return TIDEMARK_NEXT(setns)(descriptor, type); });
}

TIDEMARK_EXPORT int chroot(const char* path) noexcept {
  life_cycle.Rouse();
  return TIDEMARK_NEXT(chroot)(path);
}

TIDEMARK_EXPORT int setuid(uid_t user) noexcept {
  return ChangeCredentials(TIDEMARK_NEXT(setuid), user);
}
TIDEMARK_EXPORT int setgid(gid_t group) noexcept {
  return ChangeCredentials(TIDEMARK_NEXT(setgid), group);
}
TIDEMARK_EXPORT int seteuid(uid_t user) noexcept {
  return ChangeCredentials(TIDEMARK_NEXT(seteuid), user);
}
TIDEMARK_EXPORT int setegid(gid_t group) noexcept {
  return ChangeCredentials(TIDEMARK_NEXT(setegid), group);
}
TIDEMARK_EXPORT int setreuid(uid_t real, uid_t effective) noexcept {
  return ChangeCredentials(TIDEMARK_NEXT(setreuid), real, effective);
}
TIDEMARK_EXPORT int setregid(gid_t real, gid_t effective) noexcept {
  return ChangeCredentials(TIDEMARK_NEXT(setregid), real, effective);
}
TIDEMARK_EXPORT int setresuid(uid_t real, uid_t effective, uid_t saved) noexcept {
  return ChangeCredentials(TIDEMARK_NEXT(setresuid), real, effective, saved);
}
TIDEMARK_EXPORT int setresgid(gid_t real, gid_t effective, gid_t saved) noexcept {
  return ChangeCredentials(TIDEMARK_NEXT(setresgid), real, effective, saved);
}
TIDEMARK_EXPORT int setgroups(size_t count, const gid_t* groups) noexcept {
  return ChangeCredentials(TIDEMARK_NEXT(setgroups), count, groups);
}
TIDEMARK_EXPORT int initgroups(const char* user, gid_t group) {
  return ChangeCredentials(TIDEMARK_NEXT(initgroups), user, group);
}

}  // namespace tidemark
