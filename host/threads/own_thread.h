#ifndef TIDEMARK_HOST_THREADS_OWN_THREAD_H_
#define TIDEMARK_HOST_THREADS_OWN_THREAD_H_

#include <atomic>
#include <cstdint>

#include "base/addresses.h"
#include "base/list.h"
#include "base/lock.h"
#include "host/threads/uncounted_thread.h"

namespace tidemark {

// A library thread that never holds a pointer for the host. Stops skip it, and its stack is not
// scanned for roots.
class OwnThread {
 public:
  using Main = UncountedThread::Main;

  // Returns once ForEach lists the thread.
  bool Start(Main main, void* argument);
  void Join();
  bool started() const { return started_; }
  int id() const { return thread_.id(); }
  Range stack() const { return thread_.stack(); }
  // For a forked child, where these threads do not exist. Call it before reconstructing their
  // owners.
  static void ForgetAll();

  // Calls visit(thread id, stack) for each one in the process.
  static void ForEach(absl::FunctionRef<void(int, Range)> visit);
  static size_t Count();
  static void ForEachLock(LockVisitor visit);

 private:
  static void Enter(void* self);

  UncountedThread thread_;
  bool started_ = false;
  Main main_ = nullptr;
  void* argument_ = nullptr;
  std::atomic<uint32_t> listed_ = 0;  // A futex that Start waits on.

 public:
  ListLinks<OwnThread> links;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_THREADS_OWN_THREAD_H_
