#ifndef TIDEMARK_HOST_MEMORY_ROOTS_H_
#define TIDEMARK_HOST_MEMORY_ROOTS_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "allocator/page_heap.h"
#include "base/doubt.h"
#include "base/vector.h"
#include "host/memory/root_registry.h"
#include "host/proc/memory_map.h"
#include "host/proc/os_pages.h"
#include "host/proc/proc_files.h"
#include "host/threads/world.h"

namespace tidemark {

// A range to scan for roots. It lies within one mapping.
struct RootRange {
  Range range;
  const Mapping* mapping;
};

// Works out which memory holds roots: all private mappings and registered ranges, except the
// library's own records, the traced heap and excluded ranges.
//
// Memory below a stack pointer is usually dead, but not always: the thread may be running a fiber
// on an array in one of its own frames, with live frames further down. So anything that reclaims
// memory scans stacks whole. A leak scan skips the dead part, to decide what to report. So do
// cycles, if the host has agreed to that.
class Roots {
 public:
  enum class Purpose : uint8_t {
    kCycle,
    kLeakScan,  // Also leaves out the malloc heap, which it traces, and `dead_stacks`.
  };

  Roots(const ProcFiles& proc, const World& world, RootRegistry& registry, PageHeap& malloc_pages);

  // With the world stopped: reads the mappings.
  Doubt Survey(const File& maps);
  // The same with the world running.
  Doubt Resurvey();
  // In a stop: makes do with the last survey, since reading the mappings takes long. False if
  // ranges are registered, or if much memory is shared. Memory that it lacks must be passed to
  // AddNewMemory.
  bool TryToReuseSurvey();
  // Whether to ask the kernel about the whole address space, rather than about each root.
  bool IsQuickerAtOnce() const;
  bool has_many_mappings() const { return map_.end() - map_.begin() > 400; }
  void SkipDeadStacksInCycles(bool skips) { skips_dead_stacks_ = skips; }

  // Computes `ranges` from the last survey. They are exact only if the world is still stopped, or
  // in a snapshot.
  Doubt ListRanges(Purpose purpose);

  const Vector<RootRange>& ranges() const { return ranges_; }
  // After ListRanges: visits the parts of the address space in which private memory is a root.
  void ForEachGapBetweenHoles(RangeVisitor visit) const;
  // Adds private memory from such a part to `ranges`, unless the survey has it already.
  bool AddNewMemory(Range range);
  // The parts of stacks, below the stack pointer, that `ranges` leaves out as dead.
  const Vector<RootRange>& dead_stacks() const { return dead_stacks_; }
  const MemoryMap& map() const { return map_; }
  const Vector<RootRegistry::Entry>& registered() const { return registered_; }

  // Whether `mapping` may hold roots: it is private and written to, or overlaps a registered range.
  bool MayHoldAny(const Mapping& mapping) const;
  // Whether all of `range` is sure to count as a root in a cycle.
  bool Include(Range range) const;
  // Visits the parts of `root` that the process may have written to.
  void ForEachUsed(const RootRange& root, RangeVisitor visit) const;

 private:
  Doubt Read(const File& maps, bool stopped);
  void ListOwnStacks();
  std::span<const RootRegistry::Entry> RegisteredIn(Range range) const;
  void NoteDeadStack(const StoppedThread& thread);
  void AddWithoutHoles(Range range, const Mapping& mapping);

  const ProcFiles& proc_;
  const World& world_;
  RootRegistry& registry_;
  PageHeap& malloc_pages_;
  const uintptr_t fiber_return_address_;
  bool skips_dead_stacks_ = false;
  bool is_survey_stale_ = false;
  bool was_stopped_ = false;  // At the last survey.
  MemoryMap map_;
  Vector<RootRegistry::Entry> registered_;
  Vector<RootRange> dead_stacks_;
  Vector<Range> own_stacks_;
  Vector<Range> holes_;
  Vector<RootRange> ranges_;
};

}  // namespace tidemark

#endif  // TIDEMARK_HOST_MEMORY_ROOTS_H_
