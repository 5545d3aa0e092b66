#ifndef TIDEMARK_GC_DESCRIPTOR_WATCH_H_
#define TIDEMARK_GC_DESCRIPTOR_WATCH_H_

#include <fcntl.h>
#include <sys/resource.h>

#include <bit>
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
    const auto probe = [&](int level) { return limit.rlim_cur / 2 * (kLevels + level) / kLevels; };
    int level = 0;
    while (level < kLevels && IsOpen(probe(level))) ++level;
    if (const uint64_t end = limit.rlim_cur - kLastLooks * kLookEvery;
        level != 0 && probe(level) > end && IsOpen(end))
      return LookAtTheEnd();
    if (looks_at_the_end_.get() != 0) looks_at_the_end_.set(0);
    if (level + 2 <= level_at_cycle_.get()) level_at_cycle_.set(level);
    if (level == level_.get() || level < level_.exchange(level)) return Need::kNone;
    // A server may cross one level again and again, with descriptors that are all in use.
    if (level <= level_at_cycle_.get() && os::Now() < rested_at_.get()) return Need::kNone;
    level_at_cycle_.set(level);
    return level >= kUrgent ? Need::kFullCycle : Need::kYoungCycle;
  }

  void NoteCycle(int64_t began_at, int64_t now) { rested_at_.set(now + 50 * (now - began_at)); }

 private:
  static constexpr int kLookEvery = 16, kLevels = 8, kUrgent = 5;
  static constexpr uint64_t kLastLooks = 3;

  static bool IsOpen(uint64_t descriptor) { return os::Call(SYS_fcntl, descriptor, F_GETFD) >= 0; }

  // There is no time to rest, and one cycle may not do: finalizers can be slow to run, or the
  // probed descriptor still in use. So it asks at each of the last looks, and then ever less often.
  Need LookAtTheEnd() {
    const uint64_t looks = looks_at_the_end_.add(1);
    return looks <= kLastLooks || std::has_single_bit(looks) ? Need::kFullCycle : Need::kNone;
  }

  static inline constinit thread_local uint32_t added_ = 0;
  Relaxed<int> level_, level_at_cycle_;
  Relaxed<int64_t> rested_at_;
  Relaxed<uint64_t> looks_at_the_end_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_DESCRIPTOR_WATCH_H_
