#ifndef TIDEMARK_GC_MARKING_MARKER_H_
#define TIDEMARK_GC_MARKING_MARKER_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "allocator/heap.h"
#include "base/doubt.h"
#include "gc/heap/managed_heap.h"
#include "gc/marking/mark_cache.h"
#include "gc/marking/mark_stacks.h"
#include "gc/marking/remembered_set.h"
#include "host/memory/memory_reader.h"
#include "host/memory/pair_search.h"
#include "host/memory/word_filter.h"
#include "host/proc/proc_files.h"

namespace tidemark {

class Verifier;

// What the markers of one cycle share. `cycle`, `cards` and `verifier` change only while no work is
// outstanding.
struct MarkContext {
  ManagedHeap& heap;
  Heap& malloc_heap;
  const ProcFiles& proc;
  MarkStacks stacks{heap.metadata()};
  Cycle cycle{};
  Cards* cards = nullptr;        // Null if nothing is to be remembered.
  Verifier* verifier = nullptr;  // Null unless cycles are verified.
  Relaxed<Doubt> doubt{};
  Relaxed<size_t> root_bytes{};
  Relaxed<bool> has_skipped_cards{};  // As unreadable.
  // Blocks that have been marked, and whose pointers the Client has yet to name.
  Vector<ManagedBlock> for_client TIDEMARK_GUARDED_BY(for_client_lock){heap.metadata()};
  Lock for_client_lock{};
};

// One thread's part in marking: it scans memory for pointers, sets the mark bit of each block that
// they reach, and scans that block in turn. It works depth first from a stack of its own, and
// shares the older half when that is full or the shared stacks are empty.
//
// A *slot* is the address at which a pointer is stored, or zero for a register.
class Marker {
 public:
  // `reads_through_kernel` must be false for a host thread: see MarkStacks::kKernelStripe.
  Marker(MarkContext& context, size_t home_stripe, bool reads_through_kernel)
      : context_(context),
        reader_(context.proc.memory),
        window_(context.heap.window()),
        home_stripe_(home_stripe),
        reads_through_kernel_(reads_through_kernel) {}

  // These four gather work, and Publish then hands it to all markers.
  void AddPointer(uintptr_t address);
  void AddRegisters(std::span<const uintptr_t> words);
  void AddCards(Range cards);
  void AddRoots(Range words);
  void Publish();

  // Takes shared work, and follows it to its end or to the deadline. False if there was none.
  bool Work(int64_t deadline);

 private:
  static constexpr size_t kStackEntries = 8 * kKiB;
  static constexpr size_t kSliceBytes = 32 * kKiB;
  static constexpr size_t kSmallestCard = 4 * kKiB;
  static constexpr size_t kFarPointers = 64;
  static constexpr size_t kMaxLoneWords = 16 * kKiB;

  // Where a pointer is stored, which decides whether its card is remembered: in a block that will
  // still be young after this cycle, in one that will be old ("aged"), or outside the managed heap.
  enum class Source : uint8_t { kYoung, kAged, kUnmanaged };

  // Caches the span that the last pointer led to, since the next one most likely leads there too.
  struct Focus {
    uintptr_t start = 0;
    size_t bytes = 0;
    const ManagedSpan* span = nullptr;
    LiveMap::Word* marks = nullptr;  // Null until one is needed.
    size_t marked = 0;
  };

  // A pointer to outside the focus, queued to be followed in a batch.
  struct FarPointer {
    uintptr_t address;
    uintptr_t slot;
    Source source;
  };

  // A block that has just been marked, and is yet to be scanned.
  struct Found {
    const ManagedSpan* span = nullptr;
    size_t index = 0;
    bool aged = false;
  };

  Found Mark(uintptr_t address, uintptr_t slot, Source source);
  void Follow(uintptr_t address, uintptr_t slot, Source source);
  void FollowSoon(uintptr_t address, uintptr_t slot, Source source);
  void FollowFarPointers();
  void FindSpans(std::span<const FarPointer> batch);
  bool TryScanLoneBlock(Found found, PairSearch<16> search);
  // The used part of the window. Being narrower, it yields fewer false unaligned pointers.
  // The verifier must also hear of those that the heap may yet grow to reach, to excuse them.
  Range extent() const {
    const Range used = context_.heap.pages().space.extent();
    return {used.start, context_.verifier != nullptr
                            ? std::min(window_.end, 2 * used.end - used.start + 4 * kGiB)
                            : used.end};
  }
  void FocusOn(const ManagedSpan* span);
  bool Refocus(uintptr_t address);
  LiveMap::Word* FocusMarks();
  void Remember(uintptr_t slot, Source source, bool target_survived);
  void NoteStale(uintptr_t slot, uintptr_t address);

  void Push(MarkEntry entry);
  void PushForKernel(MarkEntry entry);
  void PushBlock(Found found);
  void LeaveForClient(Found found);
  void PushSlice(const ManagedSpan& span, MarkEntry entry);
  void Share(size_t count);
  void ShareKernelWork(size_t count);

  void ScanBatch();
  template <bool kConservative>
  size_t ScanGroup(MarkEntry entry);
  void ScanUnaligned(const ManagedSpan& span, Range blocks);

  void ScanRange(MarkEntry entry);
  void ScanSlice(const ManagedSpan& span, Range slice, bool aged);
  void ScanCards(Range cards);
  void ScanRoots(Range roots);
  template <typename Visit>
  void ScanConservatively(Range range, const void* copy, bool has_word_before, Visit visit);
  Range WithStraddlingWord(Range range) const;
  void NoteStraddledCards(Range range, const void* copy);
  bool Copy(Range range, void* copy);

  MarkContext& context_;
  const MemoryReader reader_;
  const WordFilter filter_;
  const Range window_;
  const size_t home_stripe_;
  const bool reads_through_kernel_;
  Focus focus_;
  uintptr_t last_card_into_regions_ = 0;
  uintptr_t last_card_to_young_ = 0;
  size_t size_ = 0;
  size_t kernel_size_ = 0;
  size_t far_count_ = 0;
  size_t lone_words_ = 0;  // Scanned since the last look at the clock.
  std::array<FarPointer, kFarPointers> far_;
  std::array<Found, kFarPointers> found_;
  MarkCache cache_;
  std::array<MarkEntry, MarkStacks::kChunkEntries> kernel_stack_;
  std::array<MarkEntry, kStackEntries> stack_;
  std::array<uintptr_t, kWordBits * kWordBits> leaving_;  // Slots that point out of a group.
  alignas(kCacheLineBytes) std::array<uintptr_t, kSliceBytes / kWordBytes> buffer_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_MARKING_MARKER_H_
