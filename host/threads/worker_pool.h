#ifndef TIDEMARK_HOST_THREADS_WORKER_POOL_H_
#define TIDEMARK_HOST_THREADS_WORKER_POOL_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/os.h"
#include "base/relaxed.h"
#include "host/threads/own_thread.h"

namespace tidemark {

// Runs a job on several threads in parallel. The calling thread, normally the service thread, is
// worker 0.
class WorkerPool {
 public:
  static constexpr size_t kMaxWorkers = 16;
  using Job = absl::FunctionRef<void(size_t worker)>;

  // Starts one worker for each core, or as many as can be started.
  void Start(size_t cores);
  void Stop();
  // A snapshot has only the calling thread, but also copies of the idle workers' stacks and
  // thread-local storage. This runs new threads on those, until the pool has up to `workers`. glibc
  // knows nothing of them: pthread_create could wait for a lock that a stopped thread holds.
  void RestartInSnapshot(size_t workers);
  size_t size() const { return size_; }

  // Runs `job` on the calling thread and on up to `workers - 1` others, and waits for them. A
  // worker that wakes after the caller has finished its own share skips the job.
  void Run(size_t workers, Job job);
  // Calls visit(worker, index) once for each index below `count`, shared out in the same way.
  void ForEachIndex(size_t workers, size_t count, absl::FunctionRef<void(size_t, size_t)> visit);

 private:
  struct Worker {
    WorkerPool* pool;
    size_t number;
    OwnThread thread;
    int id = 0;  // In a snapshot, that of the thread which stands in for it.
    // Null until the worker is ready. Only a snapshot reads it, so there is no race.
    Relaxed<void*> thread_pointer{};
    // On the worker's stack. Sequentially consistent, so that Run cannot see it half constructed.
    std::atomic<os::Detour*> detour = nullptr;
    std::atomic<uint32_t> calls = 0;
  };
  static constexpr uint32_t kOpen = 1U << 31;

  static void Serve(void* worker);

  std::array<Worker, kMaxWorkers> workers_{};
  size_t size_ = 1;
  const Job* job_ = nullptr;
  size_t wanted_ = 0;  // Workers for that job.
  // `gate_` is kOpen plus the number of workers in the job. All accesses are sequentially
  // consistent, so that no worker uses `job_` after Run has returned: a worker reads it only while
  // counted, and Run returns only once the gate is closed and empty.
  std::atomic<uint32_t> gate_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_THREADS_WORKER_POOL_H_
