#ifndef TIDEMARK_PROFILER_SUPPRESSION_QUERY_H_
#define TIDEMARK_PROFILER_SUPPRESSION_QUERY_H_

#include "absl/functional/function_ref.h"
#include "gc/file.h"
#include "profiler/sites.h"

namespace tidemark {

// The library knows no names, so it has the `tidemark` command that was installed with it match a
// report's sites against a suppression file. Only a snapshot may call this: the host would see the
// child process. False if the command could not be run or did not succeed.
bool ForEachUnsuppressed(const char* suppressions, const File& report,
                         absl::FunctionRef<void(SiteId)> visit);

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_SUPPRESSION_QUERY_H_
