#include "host/threads/uncounted_thread.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <cerrno>

#include "base/os.h"
#include "base/relaxed.h"
#include "host/threads/signal_action.h"

namespace tidemark {

namespace {

constexpr size_t kMaxThreadStackBytes = 2 * kGiB;

// glibc calls exit when this count, which it exports for debuggers, falls to zero.
constinit Relaxed<void*> thread_count;

void AddToThreadCount(int change) {
  if (thread_count.get() == nullptr) thread_count.set(dlsym(RTLD_DEFAULT, "__nptl_nthreads"));
  if (thread_count.get() != nullptr)
    std::atomic_ref(*static_cast<unsigned*>(thread_count.get())) += change;
}

}  // namespace

bool UncountedThread::HostHasOneThread() {
  return thread_count.get() != nullptr &&
         std::atomic_ref(*static_cast<unsigned*>(thread_count.get())) == 1;
}

bool UncountedThread::Start(const char* name, size_t stack_bytes, Main main, void* argument) {
  name_ = name;
  main_ = main;
  argument_ = argument;
  least_stack_bytes_ = stack_bytes / 2;
  const int host_errno = errno;
  int error = EINVAL;
  // The host's thread-local storage comes out of the stack, and may be of any size.
  for (size_t bytes = stack_bytes; error == EINVAL && bytes <= kMaxThreadStackBytes; bytes *= 4) {
    error = Create(bytes);
  }
  errno = host_errno;
  return error == 0;
}

int UncountedThread::Create(size_t bytes) {
  const long start = os::Call(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1);
  if (start < 0) return EAGAIN;
  memory_ = Range::Sized(start, bytes);
  os::Call(SYS_mprotect, start, os::PageBytes(), PROT_NONE);
  id_ = 0;
  // Do the dlsym here. The new thread could deadlock in it, since its creator may be inside dlopen.
  AddToThreadCount(0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  int error =
      pthread_attr_setstack(&attributes, At(start + os::PageBytes()), bytes - os::PageBytes());
  if (error == 0) {
    const os::SignalsBlocked blocked(kHostSignals);
    error = pthread_create(&handle_, &attributes, Enter, this);
  }
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    os::Unmap(memory_);
    return error;
  }
  AddToThreadCount(-1);
  while (id_ == 0) os::Wait(id_, 0);
  if (stack_.size() >= least_stack_bytes_) return 0;
  Join();
  return EINVAL;
}

void* UncountedThread::Enter(void* self) {
  auto& thread = *static_cast<UncountedThread*>(self);
  os::Call(SYS_prctl, PR_SET_NAME, thread.name_);
  thread.stack_ = {thread.memory_.start, AddressOf(__builtin_frame_address(0))};
  thread.id_ = os::ThreadId();
  os::Wake(thread.id_);
  // glibc decrements its count when the thread ends, so add the thread back first. This is a
  // cleanup handler because a finalizer may call pthread_exit.
  pthread_cleanup_push([](void*) { AddToThreadCount(1); }, nullptr);
  if (thread.stack_.size() >= thread.least_stack_bytes_) thread.main_(thread.argument_);
  pthread_cleanup_pop(1);
  return nullptr;
}

void UncountedThread::Join() {
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  pthread_join(handle_, nullptr);
  pthread_setcancelstate(cancel_state, nullptr);
  // `unshare` fails until the kernel has removed the thread, which can be after pthread_join.
  while (os::Call(SYS_tgkill, os::ProcessId(), id(), 0) == 0) os::Sleep(20 * kMicrosecond);
  os::Unmap(memory_);
}

// The top of the mapping stays: it holds glibc's thread record, the only pointer to some of glibc's
// blocks.
void UncountedThread::Forget() const { os::Unmap(stack_.Inward(os::PageBytes())); }

}  // namespace tidemark
