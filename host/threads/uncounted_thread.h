#ifndef TIDEMARK_HOST_THREADS_UNCOUNTED_THREAD_H_
#define TIDEMARK_HOST_THREADS_UNCOUNTED_THREAD_H_

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/addresses.h"

namespace tidemark {

// A thread that the host has no reason to notice. It takes none of the host's signals, and is left
// out of glibc's thread count, so the process still ends with the host's last thread. We map its
// stack ourselves: in a forked child, glibc would reuse the stack of one of the parent's other
// threads, which may hold live data.
class UncountedThread {
 public:
  using Main = void (*)(void* argument);

  // False if that is unknown.
  static bool HostHasOneThread();

  // Returns once the thread has an id. `main` gets at least half of `stack_bytes`.
  bool Start(const char* name, size_t stack_bytes, Main main, void* argument);
  // Also waits until the kernel has removed the thread from the process.
  void Join();
  // Frees the stack in a forked child, where the thread does not exist.
  void Forget() const;

  int id() const { return static_cast<int>(id_); }
  bool IsCaller() const { return pthread_equal(pthread_self(), handle_) != 0; }
  // Where the frames of `main` lie.
  Range stack() const { return stack_; }

 private:
  int Create(size_t bytes);
  static void* Enter(void* self);

  const char* name_ = nullptr;
  Main main_ = nullptr;
  void* argument_ = nullptr;
  size_t least_stack_bytes_ = 0;
  pthread_t handle_{};
  Range memory_;
  Range stack_;
  // Sequentially consistent: a thread that sees the id must also see `stack_`.
  std::atomic<uint32_t> id_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_THREADS_UNCOUNTED_THREAD_H_
