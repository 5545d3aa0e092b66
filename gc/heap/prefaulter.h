#ifndef TIDEMARK_GC_HEAP_PREFAULTER_H_
#define TIDEMARK_GC_HEAP_PREFAULTER_H_

#include <algorithm>

#include "allocator/address_space.h"
#include "base/relaxed.h"

namespace tidemark {

// Takes the first touch of huge pages off the threads that allocate: the kernel zeroes 2 MiB then,
// which can take milliseconds in a virtual machine. While the heap grows, the service thread keeps
// a reserve of free memory resident: 1/32 of the heap, up to 32 MiB. Races only blur the amounts.
class Prefaulter {
 public:
  explicit Prefaulter(AddressSpace& space) : space_(space) {}

  // A thread has filled a span, and takes a new one of `bytes`.
  void NoteDemand(size_t bytes) {
    if (space_.dirty_bytes() < ReserveBytes() && allowed_bytes_.get() < ReserveBytes())
      allowed_bytes_.add(2 * bytes);
  }

  // True once until the next Refill.
  bool WantsRefill() {
    return allowed_bytes_.get() >= kGranuleBytes && space_.dirty_bytes() <= ReserveBytes() / 2 &&
           !is_asked_.get() && !is_asked_.exchange(true);
  }

  // For the service thread. It stops early if threads use the memory up as fast as it is added.
  void Refill() {
    for (size_t added = 0; added < ReserveBytes() && allowed_bytes_.get() >= kGranuleBytes &&
                           space_.dirty_bytes() < ReserveBytes() && space_.Prefault();
         added += kGranuleBytes)
      allowed_bytes_.subtract(kGranuleBytes);
    is_asked_.set(false);
  }

 private:
  size_t ReserveBytes() const {
    return AlignDown(std::min(space_.used_bytes() / 32, 32 * kMiB), kGranuleBytes);
  }

  AddressSpace& space_;
  Relaxed<size_t> allowed_bytes_;  // So that only filled spans lead to more resident memory.
  Relaxed<bool> is_asked_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_PREFAULTER_H_
