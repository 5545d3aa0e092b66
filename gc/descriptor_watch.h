#ifndef TIDEMARK_GC_DESCRIPTOR_WATCH_H_
#define TIDEMARK_GC_DESCRIPTOR_WATCH_H_

#include <fcntl.h>
#include <sys/resource.h>

#include <cstdint>

#include "base/os.h"
#include "base/relaxed.h"

namespace tidemark {

// Programs leave files for finalizers to close, and can run out of descriptors long before their
// heap calls for a cycle. The kernel hands out the lowest free number, so a few probes in the upper
// half of the allowed range show when that is near.
class DescriptorWatch {
 public:
  enum class Need : uint8_t { kNone, kYoungCycle, kFullCycle };

  // For a thread that has added a finalizer. Each step towards the limit asks for one cycle.
  Need Look() {
    if (++added_ % kLookEvery != 0 || os::restrictions.new_seccomp_filter.get()) return Need::kNone;
    rlimit limit{};
    if (os::Call(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit) != 0) return Need::kNone;
    int level = 0;
    while (level < kLevels &&
           os::Call(SYS_fcntl, limit.rlim_cur / 2 * (kLevels + level) / kLevels, F_GETFD) >= 0)
      ++level;
    if (level + 2 <= level_at_cycle_.get()) level_at_cycle_.set(level);
    if (level == level_.get() || level < level_.exchange(level)) return Need::kNone;
    // A server may cross one level again and again, with descriptors that are all in use. The
    // last level has no rest, since no later one would ask again.
    if (level < kLevels && level <= level_at_cycle_.get() && os::Now() < rested_at_.get())
      return Need::kNone;
    level_at_cycle_.set(level);
    return level >= kUrgent ? Need::kFullCycle : Need::kYoungCycle;
  }

  void NoteCycle(int64_t began_at, int64_t now) { rested_at_.set(now + 50 * (now - began_at)); }

 private:
  static constexpr int kLookEvery = 16, kLevels = 8, kUrgent = 5;

  static inline constinit thread_local uint32_t added_ = 0;
  Relaxed<int> level_, level_at_cycle_;
  Relaxed<int64_t> rested_at_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_DESCRIPTOR_WATCH_H_
