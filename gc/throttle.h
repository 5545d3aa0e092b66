#ifndef TIDEMARK_GC_THROTTLE_H_
#define TIDEMARK_GC_THROTTLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "allocator/os.h"
#include "allocator/relaxed.h"

namespace tidemark {

// Says when threads that allocate must slow down for the collector, and lets them wait for it.
class Throttle {
 public:
  bool IsBehind(size_t used_bytes) const { return hurried() || used_bytes >= assist_bytes_.get(); }
  bool hurried() const { return hurried_.get(); }

  void WaitForRelease(int64_t deadline) {
    waited_.set(true);
    os::Wait(releases_, releases_, deadline);
  }

  // Until the next Release: the passes of a cycle are not getting shorter.
  void Hurry() { hurried_.set(true); }
  void EndHurry() { Release(assist_bytes_.get()); }

  void Release(size_t assist_bytes) {
    assist_bytes_.set(assist_bytes);
    hurried_.set(false);
    ++releases_;
    if (waited_.exchange(false)) os::Wake(releases_);
  }

 private:
  Relaxed<size_t> assist_bytes_{SIZE_MAX};
  Relaxed<bool> hurried_;
  // A missed wake-up costs only the rest of a short wait.
  Relaxed<bool> waited_;
  std::atomic<uint32_t> releases_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_THROTTLE_H_
