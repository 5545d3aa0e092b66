#ifndef TIDEMARK_GC_OWN_THREAD_H_
#define TIDEMARK_GC_OWN_THREAD_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "allocator/geometry.h"
#include "allocator/list.h"
#include "allocator/lock.h"

namespace tidemark {

// A thread of the library's that never holds a pointer for the host. Stops pass it by, and its
// stack is no root. It takes no signals.
class OwnThread {
 public:
  using Main = void (*)(void* argument);

  // Returns once the thread is listed.
  bool Start(Main main, void* argument);
  void Join();
  bool started() const { return started_; }
  int id() const { return static_cast<int>(id_); }
  // In a forked child, where the thread does not exist.
  void Forget();

  // Calls visit(thread id, stack) for each one in the process.
  static void ForEach(absl::FunctionRef<void(int, Range)> visit);
  static size_t Count();
  static void ForEachLock(LockVisitor visit);

 private:
  static void* Enter(void* self);

  pthread_t handle_{};
  bool started_ = false;
  Main main_ = nullptr;
  void* argument_ = nullptr;
  size_t stack_bytes_ = 0;
  std::atomic<uint32_t> id_ = 0;
  Range stack_;

 public:
  ListLinks<OwnThread> links;
};

// pthread_join, which also waits until the kernel has stopped counting the thread.
void JoinWholly(pthread_t handle, const std::atomic<uint32_t>& id);

// The least stack that a thread created with these attributes, or with none, will have.
size_t StackBytesFor(const pthread_attr_t* attributes);

// pthread_create, for a thread that must take none of the host's signals.
int CreateThreadWithoutSignals(pthread_t* handle, const pthread_attr_t* attributes,
                               void* (*main)(void*), void* argument);

}  // namespace tidemark

#endif  // TIDEMARK_GC_OWN_THREAD_H_
