#include "host/service_thread.h"

#include <memory>

#include "base/os.h"
#include "host/proc/limits.h"
#include "host/snapshot.h"

namespace tidemark {

void ServiceThread::Add(Service& service) {
  TIDEMARK_ASSERT(service_count_ < services_.size());
  services_[service_count_] = &service;
  ++service_count_;
}

bool ServiceThread::Start(int64_t idle_until) {
  if (started()) return true;
  stopping_ = false;
  idle_until_.set(idle_until);
  calls_at_start_ = calls_;
  const bool running =
      thread_.Start([](void* self) { static_cast<ServiceThread*>(self)->Serve(); }, this);
  {
    Locked locked(lock_);
    accepting_in_ = running ? os::ProcessId() : 0;
  }
  while (Task* task = running ? nullptr : TakeTask()) Answer(*task, kRefused);
  return running;
}

void ServiceThread::Stop() {
  if (!started()) return;
  for (Service* service : services()) service->BeforeStop();
  stopping_ = true;
  Wake();
  thread_.Join();
}

void ServiceThread::ResetAfterFork() {
  // A signal handler may have forked while its own thread was waiting for one of these tasks. They
  // come first, because others lie on the stacks of our threads, which ForgetAll unmaps.
  busy_ = nullptr;
  while (Task* task = current_) {
    if (task == interrupted_) interrupted_ = nullptr;
    Answer(*task, kRefused);
  }
  while (Task* task = TakeTask()) Answer(*task, kRefused);
  OwnThread::ForgetAll();
  Snapshot::ResetAfterFork();
  // The fork may have caught these half changed, so they are abandoned without their destructors.
  std::construct_at(&thread_);
  std::construct_at(&process_, process_.malloc_heap, process_.registry);
  Locked locked(lock_);
  accepting_in_ = 0;
}

bool ServiceThread::Run(absl::FunctionRef<void()> task, const Service* owner) {
  Task queued{task, owner};
  {
    Locked locked(lock_);
    // A child of a bare clone has this object, and no thread.
    if (accepting_in_ != os::ProcessId()) return false;
    tasks_.PushBack(&queued);
  }
  Wake();
  while (queued.progress == kWaiting) os::Wait(queued.progress, kWaiting);
  return queued.progress == kDone;
}

void ServiceThread::Wake() {
  ++calls_;
  os::Wake(calls_);
}

void ServiceThread::OpenProcess() {
  if (process_.has_own_descriptors) process_.proc.Open();
  process_.proc.LookForSeccompFilter();
  process_.world.SetCores(Limits(process_.proc.root).Cores());
}

void ServiceThread::Serve() {
  process_.has_own_descriptors = UsePrivateDescriptorTable(keeps_standard_error_);
  while (may_be_idle() && calls_ == calls_at_start_ &&
         os::Wait(calls_, calls_at_start_, idle_until_.get())) {
  }
  OpenProcess();
  idle_until_.set(0);
  started_services_ = 0;
  for (uint32_t seen = calls_; !stopping_; seen = calls_) {
    const int64_t deadline = ServeOnce();
    if (!has_tasks()) os::Wait(calls_, seen, deadline);
  }
  for (Service* service : services().first(started_services_)) service->OnStop();
  process_.proc = {};
}

// Runs one task and wakes the services. Returns when to do that again at the latest.
int64_t ServiceThread::ServeOnce() {
  Task* task = TakeTask();
  while (started_services_ < service_count_) services_[started_services_++]->OnStart();
  if (task != nullptr) {
    task->run();
    Answer(*task, kDone);
  }
  int64_t deadline = kNever;
  for (Service* service : services().first(started_services_)) {
    if (service != busy_) deadline = std::min(deadline, service->OnWake());
  }
  // A service may have done another's work meanwhile, whose deadline is then out of date.
  return busy_ == nullptr && std::exchange(others_due_at_, 0) != 0 ? 0 : deadline;
}

void ServiceThread::ServeOthers(const Service& busy) {
  TIDEMARK_ASSERT(busy_ == nullptr);
  busy_ = &busy;
  interrupted_ = current_;
  if (const uint32_t seen = calls_;
      seen != calls_served_ || os::Now() >= others_due_at_ || has_tasks()) {
    calls_served_ = seen;
    others_due_at_ = std::max<int64_t>(1, ServeOnce());
  }
  busy_ = nullptr;
  interrupted_ = nullptr;
}

bool ServiceThread::has_tasks() {
  Locked locked(lock_);
  return FindTask() != nullptr;
}

ServiceThread::Task* ServiceThread::FindTask() const {
  Task* task = tasks_.first();
  while (task != nullptr && busy_ != nullptr && task->owner == busy_) task = task->links.next;
  return task;
}

ServiceThread::Task* ServiceThread::TakeTask() {
  Locked locked(lock_);
  Task* task = FindTask();
  if (task != nullptr) tasks_.Remove(current_ = task);
  return task;
}

// The waiter may destroy `task` as soon as `progress` is set. Waking its old address is harmless,
// since futex users must tolerate spurious wake-ups.
void ServiceThread::Answer(Task& task, Progress progress) {
  {
    Locked locked(lock_);
    current_ = interrupted_;
    task.progress = progress;
  }
  os::Wake(task.progress);
}

}  // namespace tidemark
