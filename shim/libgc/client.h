#ifndef TIDEMARK_SHIM_LIBGC_CLIENT_H_
#define TIDEMARK_SHIM_LIBGC_CLIENT_H_

#include <pthread.h>

#include <string_view>

#include "gc/collector.h"
#include "gc/marking/client.h"
#include "shim/libgc/variables.h"

namespace tidemark {

namespace libgc {

using EventHandler = void (*)(int event);
using StopFunction = int (*)();
using WarningHandler = void (*)(char* format, Word argument);

// Ends the program, through the client's abort handler.
[[noreturn]] void Abort(std::string_view first, std::string_view second = "");
[[noreturn]] inline void Refuse(std::string_view name) {
  Abort(name, " is not supported in place of libgc");
}

// Plays libgc's part towards the program, and a Client's towards the collector. libgc collects on
// a thread that allocates or asks, which holds the *allocation lock*. So the program is shown each
// attendance as one whole collection, even if its stop does not finish the marking. It is not told
// of the marking that came before it.
class LibgcClient final : public Client {
 public:
  // Holds the allocation lock for a scope.
  class Locking {
   public:
    explicit Locking(LibgcClient& owner) : owner_(owner) { owner_.Lock(); }
    ~Locking() { owner_.Unlock(); }

   private:
    LibgcClient& owner_;
  };

  // Returns the collector, which the first call starts.
  Collector& Start();
  bool has_started() const { return region_ != nullptr; }
  // Null before Start.
  Region* region() const { return region_; }
  Region& RegionFor(const Shape& shape) const {
    return shape.is_traced_by_client ? *traced_region_ : *region_;
  }
  ManagedBlock BlockAt(const void* address) const {
    return has_started() ? collector_->heap().BlockAt(AddressOf(address)) : ManagedBlock{};
  }

  // A full cycle, unless `stop` says otherwise.
  bool Collect(StopFunction stop);
  void Lock() { pthread_mutex_lock(&lock_); }
  void Unlock() { pthread_mutex_unlock(&lock_); }

  bool HasDueFinalizers() const {
    return has_started() &&
           region()->finalizers.size.get() + traced_region_->finalizers.size.get() != 0;
  }
  size_t RunFinalizers();
  // What libgc does whenever an allocation takes its slow path.
  void RunOrAnnounceFinalizers();

  size_t HeapBytes();
  // Zero for no limit.
  void LimitHeap(size_t bytes);
  bool ExpandHeap(size_t bytes);
  // Of the last collection.
  uint64_t allocated_before() const { return allocated_before_.get(); }
  uint64_t reclaimed_before() const { return reclaimed_before_.get(); }

  void AddRoots(Range range);
  void RemoveRootsWithin(Range range);
  // Where a mark procedure or the push hook puts its pointers. `function` is the one that asks.
  NamedPointers& named(const char* function) const;

  Procedure on_start = nullptr;
  EventHandler on_event = nullptr;
  StopFunction default_stop_function = [] { return 0; };
  WarningHandler on_warning = WarnOnStandardError;
  int is_only_explicit = 0;

 private:
  // A thread's runs of finalizers that have not returned. One may have ended by an exception or a
  // longjmp, so allocations go on running finalizers, but half as often with each level.
  struct Nesting {
    bool IsAbove(uintptr_t other_frame) const { return depth != 0 && other_frame < frame; }

    int depth;
    uint64_t skips;
    uintptr_t frame;  // Of the innermost run.
  };

  static void WarnOnStandardError(char* format, Word argument);
  void StartOnce();
  static bool IsDisabled();
  void Collection(absl::FunctionRef<void()> wait);
  void PushOtherRoots(NamedPointers& pointers);
  Range StackOutsideRoots(const StoppedThread& thread, const MemoryMap& map) const;

  bool IsDeclining() const override { return IsDisabled() || is_only_explicit != 0; }
  void Attend(bool asked, absl::FunctionRef<void()> wait) override;
  void NameRoots(NamedPointers& pointers) override;
  void NamePointersIn(ManagedBlock block, NamedPointers& pointers) override;

  static inline constinit thread_local NamedPointers* named_ = nullptr;
  static inline constinit thread_local StopFunction stop_function_ = nullptr;
  static inline constinit thread_local Nesting nesting_{};

  pthread_once_t once_ = PTHREAD_ONCE_INIT;
  pthread_mutex_t lock_ = PTHREAD_MUTEX_INITIALIZER;
  Collector* collector_ = nullptr;
  Region* traced_region_ = nullptr;
  // Sequentially consistent, and set last, so that a thread that sees it sees the two above.
  std::atomic<Region*> region_ = nullptr;
  size_t limit_bytes_ = 0;
  Relaxed<size_t> least_bytes_;
  // The allocation lock guards the next two.
  Vector<Range>* roots_in_blocks_ = nullptr;
  size_t announced_heap_bytes_ = 0;
  Relaxed<Word> announced_collection_;
  Relaxed<bool> has_pushed_roots_;  // The end of the attendant's wait orders it.
  Relaxed<uint64_t> allocated_before_, reclaimed_before_;
};

inline constinit LibgcClient client;

}  // namespace libgc

}  // namespace tidemark

#endif  // TIDEMARK_SHIM_LIBGC_CLIENT_H_
