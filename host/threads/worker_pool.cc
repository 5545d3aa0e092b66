#include "host/threads/worker_pool.h"

#include <sched.h>

#include "base/os.h"
#include "base/relaxed.h"

namespace tidemark {

void WorkerPool::Start(size_t cores) {
  stopping_ = false;
  for (const size_t wanted = std::min(cores, kMaxWorkers); size_ < wanted; ++size_) {
    Worker& worker = workers_[size_];
    worker.pool = this;
    worker.number = size_;
    worker.thread_pointer.set(nullptr);
    worker.detour = nullptr;
    worker.calls = 0;
    if (!worker.thread.Start(Serve, &worker)) return;
    worker.id = worker.thread.id();
  }
}

void WorkerPool::Stop() {
  stopping_ = true;
  for (; size_ > 1; --size_) {
    Worker& worker = workers_[size_ - 1];
    ++worker.calls;
    os::Wake(worker.calls);
    worker.thread.Join();
  }
}

void WorkerPool::RestartInSnapshot(size_t workers) {
  constexpr int kAsThread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                            CLONE_SYSVSEM | CLONE_SETTLS;
  const auto serve = [](void* worker) { return Serve(worker), 0; };
  const size_t wanted = std::min(workers, size_);
  for (size_ = 1; size_ < wanted; ++size_) {
    Worker& worker = workers_[size_];
    worker.calls = 0;
    worker.detour = nullptr;
    if (worker.thread_pointer.get() == nullptr) return;
    worker.id = clone(serve, At(AlignDown(worker.thread.stack().end, kCacheLineBytes)), kAsThread,
                      &worker, nullptr, worker.thread_pointer.get(), nullptr);
    if (worker.id < 0) return;
  }
}

void WorkerPool::Run(size_t workers, Job job) {
  job_ = &job;
  wanted_ = workers;
  gate_ = kOpen;
  for (size_t number = 1; number < std::min(workers, size_); ++number) {
    Worker& worker = workers_[number];
    if (os::Detour* detour = worker.detour) detour->AvoidCallersCore(worker.id);
    ++worker.calls;
    os::Wake(worker.calls);
  }
  job(0);
  for (uint32_t inside = gate_ &= ~kOpen; inside != 0; inside = gate_) os::Wait(gate_, inside);
}

void WorkerPool::ForEachIndex(size_t workers, size_t count,
                              absl::FunctionRef<void(size_t, size_t)> visit) {
  Relaxed<size_t> claimed;
  Run(workers, [&](size_t worker) {
    for (size_t next = 0; (next = claimed.add(1)) <= count;) visit(worker, next - 1);
  });
}

void WorkerPool::Serve(void* argument) {
  Worker& worker = *static_cast<Worker*>(argument);
  WorkerPool& pool = *worker.pool;
  worker.thread_pointer.set(__builtin_thread_pointer());
  os::Detour detour;
  worker.detour = &detour;
  for (uint32_t seen = 0;;) {
    while (worker.calls == seen) os::Wait(worker.calls, seen);
    seen = worker.calls;
    detour.End();
    if (pool.stopping_) return;
    uint32_t gate = pool.gate_;
    while ((gate & kOpen) != 0 && !pool.gate_.compare_exchange_weak(gate, gate + 1)) {
    }
    if ((gate & kOpen) == 0) continue;
    // This worker may have been woken for an earlier job, which wanted more.
    if (worker.number < pool.wanted_) (*pool.job_)(worker.number);
    if (--pool.gate_ == 0) os::Wake(pool.gate_);
  }
}

}  // namespace tidemark
