#ifndef TIDEMARK_SHIM_WRAPPERS_MEMORY_WRAPPERS_H_
#define TIDEMARK_SHIM_WRAPPERS_MEMORY_WRAPPERS_H_

#include "absl/functional/function_ref.h"

namespace tidemark {

// `call` makes the host's UFFDIO_REGISTER, which write tracking must give way to.
long RegisterHostsFaults(absl::FunctionRef<long()> call);

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_WRAPPERS_MEMORY_WRAPPERS_H_
