#ifndef TIDEMARK_HOST_SERVICE_THREAD_H_
#define TIDEMARK_HOST_SERVICE_THREAD_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/relaxed.h"
#include "host/process.h"
#include "host/threads/own_thread.h"

namespace tidemark {

// Something that has work for the service thread: the collector, or the profiler.
class Service {
 public:
  // These three run on the service thread. OnWake does the work that is due, and returns the time
  // at which to call it again, or kNever.
  virtual void OnStart() = 0;
  virtual int64_t OnWake() = 0;
  virtual void OnStop() = 0;
  // Runs on the thread that calls Stop, while the service thread still takes tasks.
  virtual void BeforeStop() {}

 protected:
  ~Service() = default;
};

// The thread that runs cycles and leak scans. Only one is at work at any moment, so the state that
// they share needs no lock. The object must lie in a heap's metadata, which is not scanned for
// roots. At most one may be running in a process.
class ServiceThread {
 public:
  ServiceThread(Heap& malloc_heap, RootRegistry& registry, bool keeps_standard_error)
      : process_(malloc_heap, registry), keeps_standard_error_(keeps_standard_error) {}

  // The caller must serialise Add, Start and Stop. Tasks submitted after Stop wait for the next
  // Start.
  void Add(Service& service);  // Its OnStart runs before any later task.
  // The new thread does not even open its files before `idle_until` or the first Wake.
  bool Start(int64_t idle_until = 0);
  void Stop();
  bool started() const { return thread_.started(); }
  int id() const { return thread_.id(); }
  void ResetAfterFork();

  // Runs `task` on the service thread and waits for it. False if the thread failed to start, or was
  // never started in this process.
  bool Run(absl::FunctionRef<void()> task, const Service* owner = nullptr);
  void Wake();
  bool is_in_this_process() {
    Locked locked(lock_);
    return accepting_in_ == os::ProcessId();
  }

  // Only the service thread may call the next four. A service that is busy for long calls
  // ServeOthers often, which does the other service's work and all tasks that `busy` does not own.
  //
  void ServeOthers(const Service& busy);
  bool has_tasks();
  Process& process() { return process_; }
  bool runs_task() const { return current_ != nullptr && current_ != interrupted_; }

  bool may_be_idle() const { return idle_until_.get() != 0; }

  void ForEachLock(LockVisitor visit) {
    visit(lock_);
    OwnThread::ForEachLock(visit);
  }

 private:
  enum Progress : uint32_t { kWaiting, kDone, kRefused };
  struct Task {
    absl::FunctionRef<void()> run;
    const Service* owner;
    // Sequentially consistent: a waiter that sees kDone must see what the task wrote.
    std::atomic<uint32_t> progress = kWaiting;
    ListLinks<Task> links{};
  };

  void OpenProcess();
  void Serve();
  int64_t ServeOnce();
  Task* FindTask() const TIDEMARK_REQUIRES(lock_);
  Task* TakeTask();
  void Answer(Task& task, Progress progress);

  std::span<Service* const> services() const { return {services_.data(), service_count_}; }

  Process process_;
  const bool keeps_standard_error_;
  std::array<Service*, 2> services_{};
  // Sequentially consistent: the service thread must not see a new count before the new entry.
  std::atomic<size_t> service_count_ = 0;
  OwnThread thread_;
  Lock lock_;
  List<Task> tasks_ TIDEMARK_GUARDED_BY(lock_);
  Task* current_ = nullptr;
  // During ServeOthers: its caller, and the task that this is in the middle of, if any.
  const Service* busy_ = nullptr;
  Task* interrupted_ = nullptr;
  size_t started_services_ = 0;
  // ServeOthers has nothing to do before this time, while `calls_` has this value.
  int64_t others_due_at_ = 0;
  uint32_t calls_served_ = 0;
  // The id of the process in which Run accepts tasks, or 0.
  int accepting_in_ TIDEMARK_GUARDED_BY(lock_) = 0;
  Relaxed<int64_t> idle_until_;
  uint32_t calls_at_start_ = 0;
  // Sequentially consistent: the service thread reads `calls_` before it looks for work, so it
  // cannot sleep through a Wake that comes after the look.
  std::atomic<uint32_t> calls_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_SERVICE_THREAD_H_
