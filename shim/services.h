#ifndef TIDEMARK_SHIM_SERVICES_H_
#define TIDEMARK_SHIM_SERVICES_H_

// The library's threads, and their life cycle. Plain preloading starts none.

#include "absl/functional/function_ref.h"
#include "gc/collector.h"
#include "profiler/profiler.h"

namespace tidemark {

namespace services {

// These make it and start its threads if need be. Null if memory is exhausted.
Collector* GetCollector();
Profiler* GetProfiler();

bool StartFinalizerThread();

// Runs `call` while no other thread of ours exists. False, without the call, if a finalizer would
// not end.
bool WithoutOwnThreads(absl::FunctionRef<void()> call);

// Our threads would keep the process going after the last of the host's has ended.
void OnMainThreadEnd();

void OnProcessStart();
void OnProcessExit();
// False in a child of vfork or of a bare clone.
bool BelongToThisProcess();

void BeforeFork();
void AfterForkInParent();
void AfterForkInChild();

}  // namespace services

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_SERVICES_H_
