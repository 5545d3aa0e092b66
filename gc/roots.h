#ifndef TIDEMARK_GC_ROOTS_H_
#define TIDEMARK_GC_ROOTS_H_

#include <cstddef>
#include <cstdint>

#include "allocator/page_heap.h"
#include "allocator/vector.h"
#include "gc/doubt.h"
#include "gc/memory_map.h"
#include "gc/page_map.h"
#include "gc/proc_files.h"
#include "gc/root_registry.h"
#include "gc/world.h"

namespace tidemark {

// Part of one mapping.
struct RootRange {
  Range range;
  const Mapping* mapping;
  // Listed a second time: generated code that is not executable just now, as while it is patched.
  bool former_code = false;

  bool is_code() const { return former_code || mapping->generated_code; }
};

// Works out which memory holds roots: all that is private or registered, less the library's own
// records, the managed heap, exclusions, and the dead ends of stacks.
class Roots {
 public:
  enum class MallocHeap : uint8_t { kIsRoot, kIsTraced };

  Roots(const ProcFiles& proc, const World& world, RootRegistry& registry, PageHeap& malloc_pages,
        PageHeap& managed_pages);

  // With the world stopped: reads the mappings, and notes where each stack's live part ends.
  Doubt Survey(const File& maps);
  // The same with the world running, as a guess from the stack pointers of the last stop.
  Doubt Resurvey();
  // From the last survey. The result is exact only if the world is still stopped, or in a snapshot.
  Doubt ListRanges(MallocHeap malloc_heap);

  const Vector<RootRange>& ranges() const { return ranges_; }
  const MemoryMap& map() const { return map_; }
  const Vector<RootRegistry::Entry>& registered() const { return registered_; }

  // Visits the parts of `root` that the process may have written to.
  void ForEachUsed(const RootRange& root, RangeVisitor visit) const;

 private:
  Doubt Read(const File& maps, bool stopped);
  void NoteDeadStack(const StoppedThread& thread, bool stopped);
  void NoteCode();
  void AddWithoutHoles(Range range, const Mapping& mapping);

  const ProcFiles& proc_;
  const World& world_;
  RootRegistry& registry_;
  PageHeap& malloc_pages_;
  PageHeap& managed_pages_;
  const uintptr_t fiber_return_address_;
  MemoryMap map_;
  Vector<RootRegistry::Entry> registered_;
  Vector<Range> dead_stacks_;
  Vector<Range> own_stacks_;
  Vector<Range> code_;  // Executable at some stop, and mapped at each since.
  Vector<Range> holes_;
  Vector<RootRange> ranges_;
};

}  // namespace tidemark

#endif  // TIDEMARK_GC_ROOTS_H_
