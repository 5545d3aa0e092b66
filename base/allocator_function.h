#ifndef TIDEMARK_BASE_ALLOCATOR_FUNCTION_H_
#define TIDEMARK_BASE_ALLOCATOR_FUNCTION_H_

#include <cstdint>

namespace tidemark {

// The function that the host called. Report files use these numbers.
enum class Allocator : uint8_t {
  kUnknown,
  kMalloc,
  kCalloc,
  kRealloc,
  kAligned,
  kNew,
  kNewArray,
  kMap,
  kThread
};

}  // namespace tidemark

#endif  // TIDEMARK_BASE_ALLOCATOR_FUNCTION_H_
