#include "gc/own_thread.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include <cerrno>
#include <csignal>

#include "allocator/os.h"
#include "gc/host_thread.h"

namespace tidemark {
namespace {

constexpr size_t kStackBytes = 512 * kKiB;
constexpr size_t kMaxStackBytes = 512 * kMiB;

// Threads belong to the process, not to one collector.
constinit Lock list_lock;
constinit List<OwnThread> own_threads;

}  // namespace

int CreateThreadWithoutSignals(pthread_t* handle, const pthread_attr_t* attributes,
                               void* (*main)(void*), void* argument) {
  const int host_errno = errno;
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = pthread_create(handle, attributes, main, argument);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = host_errno;
  return error;
}

void JoinWholly(pthread_t handle, const std::atomic<uint32_t>& id) {
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  pthread_join(handle, nullptr);
  pthread_setcancelstate(cancel_state, nullptr);
  // `unshare` fails for as long as it is counted.
  while (os::Call(SYS_tgkill, os::ProcessId(), id.load(), 0) == 0) os::Sleep(20 * kMicrosecond);
}

size_t StackBytesFor(const pthread_attr_t* attributes) {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  size_t bytes = 0;
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &bytes);
  pthread_attr_destroy(&defaults);
  return bytes;
}

bool OwnThread::Start(Main main, void* argument) {
  main_ = main;
  argument_ = argument;
  id_ = 0;
  int error = EINVAL;
  // The host's thread-local storage comes out of the stack, and may be of any size.
  for (size_t bytes = kStackBytes; error == EINVAL && bytes <= kMaxStackBytes; bytes *= 4) {
    stack_bytes_ = bytes;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    error = CreateThreadWithoutSignals(&handle_, &attributes, Enter, this);
    pthread_attr_destroy(&attributes);
    while (error == 0 && id_ == 0) os::Wait(id_, 0);
    if (error == 0 && stack_.size() < kStackBytes / 2) {
      Join();
      id_ = 0;
      error = EINVAL;
    }
  }
  return started_ = error == 0;
}

void* OwnThread::Enter(void* self) {
  auto& thread = *static_cast<OwnThread*>(self);
  os::Call(SYS_prctl, PR_SET_NAME, &"tidemark"[0]);
  this_host_thread.NoteStackSize(thread.stack_bytes_);
  const uintptr_t here = AddressOf(__builtin_frame_address(0));
  const Range stack{std::min(this_host_thread.stack.start, here), here};
  {
    Locked locked(list_lock);
    thread.stack_ = stack;
    own_threads.PushBack(&thread);
    // Sequentially consistent: Start reads `stack_` once it sees the id.
    thread.id_ = os::ThreadId();
  }
  os::Wake(thread.id_);
  if (stack.size() >= kStackBytes / 2) thread.main_(thread.argument_);
  this_host_thread.WipeDeadStack();
  Locked locked(list_lock);
  own_threads.Remove(&thread);
  return nullptr;
}

void OwnThread::Join() {
  JoinWholly(handle_, id_);
  started_ = false;
}

void OwnThread::Forget() {
  own_threads.ForEach([&](OwnThread& listed) {
    if (&listed != this) return;
    own_threads.Remove(this);
    // glibc will reuse the stack, with all the pointers that marking left on it.
    os::Purge(stack_.Inward(os::PageBytes()));
  });
  started_ = false;
}

void OwnThread::ForEach(absl::FunctionRef<void(int, Range)> visit) {
  Locked locked(list_lock);
  own_threads.ForEach(
      [&](OwnThread& thread) { visit(static_cast<int>(thread.id_), thread.stack_); });
}

size_t OwnThread::Count() {
  size_t count = 0;
  ForEach([&](int, Range) { ++count; });
  return count;
}

void OwnThread::ForEachLock(LockVisitor visit) { visit(list_lock); }

}  // namespace tidemark
