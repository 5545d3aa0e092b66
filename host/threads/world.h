#ifndef TIDEMARK_HOST_THREADS_WORLD_H_
#define TIDEMARK_HOST_THREADS_WORLD_H_

#include <cstdint>

#include "base/arch.h"
#include "base/doubt.h"
#include "base/vector.h"
#include "host/proc/proc_files.h"
#include "host/proc/thread_list.h"
#include "host/threads/pauses.h"
#include "host/threads/stop_signal.h"

namespace tidemark {

// A thread as the last stop found it.
struct StoppedThread {
  int id;
  uintptr_t lowest_live;  // The lowest live address of the stack that it is running on.
  Range own_stack;        // Empty if unknown.
  bool may_be_on_signal_stack;
  size_t registers_end;         // Its registers follow the previous thread's in World::registers.
  uintptr_t thread_local_word;  // An address in its thread-local storage.
};

// Stops and resumes all of the host's threads, by a signal (see stop_signal.h), and records their
// registers and stack pointers.
class World {
 public:
  World(const ProcFiles& proc, MetadataArena& metadata)
      : known_(metadata),
        listed_(proc, metadata),
        deaf_(metadata),
        threads_(metadata),
        registers_(metadata) {}

  // If it returns a doubt, the threads are running again.
  Doubt Stop();
  void Resume();
  // The longest that this stop has held any thread. One that is yet to park, say because it is in
  // a page fault, is not being held. Under a seccomp filter, this counts from the signal.
  int64_t PauseSoFar() const;
  // The pauses since the last call, including those of stops that were given up.
  Pauses TakePauses() { return std::exchange(pauses_, {}); }

  const Vector<StoppedThread>& threads() const { return threads_; }
  const Vector<uintptr_t>& registers() const { return registers_; }
  void SetCores(size_t cores) { cores_ = cores; }
  size_t cores() const { return cores_; }
  // How many cores the host left idle at the last stop; at least one.
  size_t IdleCores() const { return cores_ - std::min(cores_ - 1, running_threads_); }
  bool HasIdleCore() const { return running_threads_ < cores_; }
  // For work beside the host: the idle cores, and at least a quarter of all.
  size_t CoresForCycles() const { return std::max(IdleCores(), cores_ / 4); }
  // Moves the calling thread off the cores that the host was using at the last stop.
  void LeaveBusyCores() const { os::LeaveCores(busy_cores_); }

  // Call these before and after an exec: a pending stop signal would kill the new program.
  static void HoldOffStops();
  static void AllowStops();
  static void ResetAfterFork();

 private:
  enum class Status : uint8_t { kSignalled, kParked, kDeaf, kGone };
  struct Known {
    int id;
    Status status;
  };

  bool AwaitLateThread(uint32_t late_arrivals) const;
  Doubt TryStop(int64_t patience);
  Doubt ParkAll(int64_t patience);
  Doubt SignalNewThreads(bool& any_new);
  Doubt AwaitSignalled(int64_t patience);
  Known* FindKnown(int id) const;
  size_t Count(Status status) const;
  Status Probe(int id) const;
  void Record(const ParkedThread& thread);

  const arch::RegisterLayout register_layout_{};
  Vector<Known> known_;  // In order of id.
  ThreadList listed_;
  Vector<int> deaf_;  // Threads that could take no signal at the last stop.
  Vector<StoppedThread> threads_;
  Vector<uintptr_t> registers_;
  size_t cores_ = 1;
  size_t running_threads_ = 0;
  os::CoreSet busy_cores_{};
  int64_t stopped_at_ = 0;
  size_t released_ = 0;  // Threads released by the last Resume.
  Pauses pauses_;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_THREADS_WORLD_H_
