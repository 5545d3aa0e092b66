#ifndef TIDEMARK_HOST_THREADS_STOP_SIGNAL_H_
#define TIDEMARK_HOST_THREADS_STOP_SIGNAL_H_

// The side of a stop that runs on the host's threads. It uses glibc's own signal 33, which reaches
// threads that have blocked everything and which programs cannot take over through libc.

#include <ucontext.h>

#include <atomic>
#include <cstdint>

#include "base/addresses.h"
#include "host/threads/host_thread.h"

namespace tidemark {

// Lives on the stack of a thread for as long as it is parked.
struct ParkedThread {
  ParkedThread* next;
  int id;
  bool was_running;  // False if it was blocked in a system call.
  int core;          // The core that it was running on, or -1.
  int64_t since;     // When it parked, or 0 if that is unknown.
  const ucontext_t* context;
  const HostThread* host;
  std::atomic<bool> released;
};

namespace stop_signal {

// Call after the process's first pthread_create, when glibc has installed its handler.
bool Install();

// From Open to ReleaseAll, a thread that gets the signal parks: it waits in the handler. Only one
// stop may be open. Up to `spinners` of the threads that were running spin for a while instead of
// sleeping, to keep their cores: the kernel tends to wake a thread on the waker's core, and to
// leave it there for milliseconds.
void Open(size_t spinners);
// Returns 0 or an errno.
int Send(int process_id, int thread_id);
// False if the deadline came first.
bool AwaitParked(uint32_t count, int64_t deadline);
const ParkedThread* FirstParked();
// Returns the number of threads released.
uint32_t ReleaseAll();

// Counts the threads that got the signal after their stop was given up.
uint32_t LateArrivals();
// False if the count is still `seen` at the deadline.
bool AwaitLateArrival(uint32_t seen, int64_t deadline);

void ResetAfterFork();

}  // namespace stop_signal

}  // namespace tidemark

#endif  // TIDEMARK_HOST_THREADS_STOP_SIGNAL_H_
