// Wrappers of memory-mapping calls. They drop the root exclusions of memory that is unmapped or
// replaced, record which site made each mapping, and retry calls that fail because of our
// userfaultfd write tracking.

#include "shim/wrappers/memory_wrappers.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <cstdarg>

#include "host/memory/write_tracker.h"
#include "host/threads/signal_action.h"
#include "shim/export.h"
#include "shim/life_cycle.h"
#include "shim/runtime.h"
#include "shim/wrappers/mapping_sites.h"

namespace tidemark {

namespace {

Range PagesOf(const void* start, size_t bytes) {
  return Range::Sized(AddressOf(start), AlignUp(bytes, os::PageBytes()));
}

void ForgetExclusions(const void* start, size_t bytes) {
  Runtime::Existing().registry.OnUnmapped(PagesOf(start, bytes));
}

// An earlier mapping at this address may have gone without our munmap, by dlclose or a raw system
// call.
void* NoteNew(void* mapping, size_t bytes) {
  if (mapping == MAP_FAILED) return mapping;
  ForgetExclusions(mapping, bytes);
  if (MappingLog* log = MappingLogIfUsable()) {
    // A handler that interrupts mmap may call malloc, which takes some of the same locks.
    const os::SignalsBlocked blocked(kHostSignals);
    log->Add({PagesOf(mapping, bytes), SiteOfThisCall(Allocator::kMap), /*is_stack=*/false});
  }
  return mapping;
}

// Call it before the memory is unmapped. Afterwards another thread may map the same addresses.
void ForgetSite(const void* start, size_t bytes) {
  if (MappingLog* log = MappingLogIfUsable()) {
    const os::SignalsBlocked blocked(kHostSignals);
    log->Remove(PagesOf(start, bytes));
  }
}

// If `call` fails with `error`, retries it with write tracking suspended.
template <typename Result, typename Call>
Result RetryUntracked(Result failure, int error, Call call) {
  const int host_errno = errno;
  Result result = call();
  Collector* collector = Runtime::Existing().collector;
  if (result != failure || errno != error || collector == nullptr || CriticalSection::Active())
    return result;
  errno = host_errno;
  collector->WithoutTracking([&] { result = call(); });
  return result;
}

void* Map(decltype(&mmap) next, void* address, size_t bytes, int protection, int flags,
          int descriptor, off_t offset) {
  if ((flags & MAP_FIXED) != 0) ForgetExclusions(address, bytes);
  return NoteNew(next(address, bytes, protection, flags, descriptor, offset), bytes);
}

}  // namespace

long RegisterHostsFaults(absl::FunctionRef<long()> call) {
  WriteTracker::ExpectHostRegistrations();
  return RetryUntracked(-1L, EBUSY, call);
}

TIDEMARK_EXPORT void* mmap(void* address, size_t bytes, int protection, int flags, int descriptor,
                           off_t offset) noexcept {
  return Map(TIDEMARK_NEXT(mmap), address, bytes, protection, flags, descriptor, offset);
}

TIDEMARK_EXPORT void* mmap64(void* address, size_t bytes, int protection, int flags, int descriptor,
                             off64_t offset) noexcept {
  return Map(TIDEMARK_NEXT(mmap64), address, bytes, protection, flags, descriptor, offset);
}

TIDEMARK_EXPORT int munmap(void* address, size_t bytes) noexcept {
  ForgetExclusions(address, bytes);
  ForgetSite(address, bytes);
  return TIDEMARK_NEXT(munmap)(address, bytes);
}

// A mapping that is registered for write tracking does not merge with its neighbours, and mremap
// fails with EFAULT on a range that spans several mappings.
TIDEMARK_EXPORT void* mremap(void* address, size_t old_bytes, size_t bytes, int flags,
                             ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* target = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  ForgetExclusions(address, old_bytes);
  // Without MREMAP_MAYMOVE, a mapping that is to grow often cannot, and stays as it is.
  if ((flags & MREMAP_DONTUNMAP) == 0 && ((flags & MREMAP_MAYMOVE) != 0 || bytes < old_bytes))
    ForgetSite(address, old_bytes);
  if ((flags & MREMAP_FIXED) != 0) ForgetExclusions(target, bytes);
  const auto call = [&] { return TIDEMARK_NEXT(mremap)(address, old_bytes, bytes, flags, target); };
  return NoteNew(RetryUntracked(MAP_FAILED, EFAULT, call), bytes);
}

TIDEMARK_EXPORT int ioctl(int descriptor, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const auto call = [&] { return TIDEMARK_NEXT(ioctl)(descriptor, request, argument); };
  if (static_cast<unsigned>(request) != UFFDIO_REGISTER) return call();
  return static_cast<int>(RegisterHostsFaults(call));
}

}  // namespace tidemark
