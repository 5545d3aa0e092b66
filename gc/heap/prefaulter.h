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

  // The size that the heap will surely reach. A reserve beyond it would only add to the peak.
  void Expect(size_t bytes) { expected_bytes_.set(bytes); }

  // A thread has filled a span, and takes a new one of `bytes`.
  void NoteDemand(size_t bytes) {
    if (HasRoom() && allowed_bytes_.get() < ReserveBytes()) allowed_bytes_.add(2 * bytes);
  }

  // True once until the next Refill.
  bool WantsRefill() {
    return allowed_bytes_.get() >= kGranuleBytes && space_.dirty_bytes() <= ReserveBytes() / 2 &&
           HasRoom() && !is_asked_.get() && !is_asked_.exchange(true);
  }

  // For the service thread. It stops early if threads use the memory up as fast as it is added.
  void Refill() {
    for (size_t added = 0; added < ReserveBytes() && allowed_bytes_.get() >= kGranuleBytes &&
                           HasRoom() && space_.Prefault();
         added += kGranuleBytes)
      allowed_bytes_.subtract(kGranuleBytes);
    is_asked_.set(false);
  }

 private:
  bool HasRoom() const {
    return space_.dirty_bytes() < ReserveBytes() &&
           space_.used_bytes() + space_.dirty_bytes() < expected_bytes_.get();
  }
  size_t ReserveBytes() const {
    return AlignDown(std::min(space_.used_bytes() / 32, 32 * kMiB), kGranuleBytes);
  }

  AddressSpace& space_;
  Relaxed<size_t> expected_bytes_;
  Relaxed<size_t> allowed_bytes_;  // So that only filled spans lead to more resident memory.
  Relaxed<bool> is_asked_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_HEAP_PREFAULTER_H_
