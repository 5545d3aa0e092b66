#ifndef TIDEMARK_BENCH_SUPPORT_THREADS_H_
#define TIDEMARK_BENCH_SUPPORT_THREADS_H_

#include <pthread.h>

#include <cstddef>

#include "bench/support/program.h"

namespace tidemark::bench {

// Runs body(0) on this thread and body(1) to body(count - 1) on new ones, and waits for them all.
template <typename Body>
void RunOnThreads(size_t count, Body body) {
  struct Task {
    Body* body;
    size_t index;
    pthread_t thread;
  };
  const auto run = [](void* argument) -> void* {
    const Task& task = *static_cast<Task*>(argument);
    (*task.body)(task.index);
    return nullptr;
  };
  Task* tasks = new Task[count];
  for (size_t i = 1; i < count; ++i) {
    tasks[i] = {&body, i, {}};
    if (pthread_create(&tasks[i].thread, nullptr, run, &tasks[i]) != 0) Fail("no more threads");
  }
  body(0);
  for (size_t i = 1; i < count; ++i) pthread_join(tasks[i].thread, nullptr);
  delete[] tasks;
}

}  // namespace tidemark::bench

#endif  // TIDEMARK_BENCH_SUPPORT_THREADS_H_
