#ifndef TIDEMARK_SHIM_API_API_GUARD_H_
#define TIDEMARK_SHIM_API_API_GUARD_H_

namespace tidemark {

// Whether the process's malloc is ours, or forwards to ours. It may call malloc.
bool MallocReachesUs();

// Whether the tidemark.h API can work in this process. False, with one warning on standard error,
// if malloc does not reach this library, as when only a plugin links to it. free could then not
// take managed blocks, and stops would interrupt the host's waits, which would be unwrapped.
bool CanServeApi();

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_API_API_GUARD_H_
