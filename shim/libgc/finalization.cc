#include <cerrno>

#include "shim/api/watched_frees.h"
#include "shim/libgc/allocation.h"
#include "shim/libgc/client.h"
#include "shim/runtime.h"

namespace tidemark {

// Finalizers and disappearing links.
namespace libgc {

namespace {

Result ResultOf(int error) {
  return error == 0        ? kSuccess
         : error == EEXIST ? kDuplicate
         : error == ENOENT ? kNotFound
                           : kNoMemory;
}

WeakSlots::Key KeyOf(void** link, bool is_long, const char* function) {
  if (link == nullptr || AddressOf(link) % kWordBytes != 0)
    Abort(function, " was given a link that is null or not aligned");
  return {AddressOf(link), is_long};
}

// libgc does not scan malloc's memory, so a link there need not be disguised. We do, and have to
// leave that word out. The program may store the pointer only afterwards.
bool PrepareToExclude(void** link) {
  const uintptr_t slot = AddressOf(link);
  const bool exclude = Runtime::Existing().heap.SpanOf(link) != nullptr &&
                       GC_base(At(~AddressOf(*link))) == nullptr &&
                       !Runtime::Existing().registry.HasLooseRootAt(slot);
  if (exclude) WatchFreesIn(Range::Sized(slot, kWordBytes));
  return exclude;
}

Result RegisterLink(void** link, const void* target, bool is_long) {
  const WeakSlots::Key key = KeyOf(link, is_long, "GC_general_register_disappearing_link");
  Collector& collector = client.Start();
  const bool exclude = PrepareToExclude(link);
  const int error = collector.weak_slots().Register(key, AddressOf(target), exclude);
  Materialize(const_cast<void*>(target));
  return ResultOf(error);
}

Result MoveLink(void** link, void** to, bool is_long) {
  const uintptr_t slot = KeyOf(to, is_long, "GC_move_disappearing_link").slot;
  if (AddressOf(link) % kWordBytes != 0 || link == nullptr) return kNotFound;
  return ResultOf(
      client.Start().weak_slots().Move({AddressOf(link), is_long}, slot, PrepareToExclude(to)));
}

int UnregisterLink(void** link, bool is_long) {
  return AddressOf(link) % kWordBytes == 0 && link != nullptr &&
                 client.Start().weak_slots().Unregister({AddressOf(link), is_long}) == 0
             ? 1
             : 0;
}

void RegisterFinalizer(void* block, Finalizer run, void* data, Finalizer* old_run, void** old_data,
                       FinalizerOrder order) {
  Collector& collector = client.Start();
  References::FinalizerCall old;
  {
    // Waits for a collection that is deciding which finalizers are due.
    const LibgcClient::Locking locking(client);
    const ManagedBlock managed = client.BlockAt(block);
    if (managed && collector.SetFinalizer(managed, AddressOf(block),
                                          {{run, data}, order, /*spares_due=*/true}, &old) != 0)
      return;
  }
  if (run != nullptr) collector.CollectIfShortOfDescriptors();
  Materialize(block);
  if (old_run != nullptr) *old_run = old.run;
  if (old_data != nullptr) *old_data = old.data;
}

}  // namespace

// With the debugging function of the same name.
#define TIDEMARK_FINALIZER(name, order)                                                      \
  TIDEMARK_EXPORT void GC_##name(void* block, Finalizer run, void* data, Finalizer* old_run, \
                                 void** old_data) {                                          \
    RegisterFinalizer(block, run, data, old_run, old_data, FinalizerOrder::order);           \
  }                                                                                          \
  TIDEMARK_EXPORT [[gnu::alias("GC_" #name)]] void GC_debug_##name(void*, Finalizer, void*,  \
                                                                   Finalizer*, void**);
TIDEMARK_FINALIZER(register_finalizer, kStrictlyFirst)
TIDEMARK_FINALIZER(register_finalizer_ignore_self, kFirst)
TIDEMARK_FINALIZER(register_finalizer_no_order, kAny)
TIDEMARK_FINALIZER(register_finalizer_unreachable, kFirstOfLast)

TIDEMARK_EXPORT int GC_should_invoke_finalizers() { return client.HasDueFinalizers() ? 1 : 0; }
TIDEMARK_EXPORT int GC_invoke_finalizers() { return static_cast<int>(client.RunFinalizers()); }

TIDEMARK_EXPORT int GC_general_register_disappearing_link(void** link, const void* target) {
  return RegisterLink(link, target, /*is_long=*/false);
}

TIDEMARK_EXPORT int GC_register_disappearing_link(void** link) {
  const void* holder = GC_base(link);
  if (holder == nullptr)
    Abort("GC_register_disappearing_link", " was given a link outside the heap");
  return RegisterLink(link, holder, /*is_long=*/false);
}

TIDEMARK_EXPORT int GC_register_long_link(void** link, const void* target) {
  return RegisterLink(link, target, /*is_long=*/true);
}
TIDEMARK_EXPORT int GC_move_disappearing_link(void** link, void** to) {
  return MoveLink(link, to, /*is_long=*/false);
}
TIDEMARK_EXPORT int GC_move_long_link(void** link, void** to) {
  return MoveLink(link, to, /*is_long=*/true);
}
TIDEMARK_EXPORT int GC_unregister_disappearing_link(void** link) {
  return UnregisterLink(link, /*is_long=*/false);
}
TIDEMARK_EXPORT int GC_unregister_long_link(void** link) {
  return UnregisterLink(link, /*is_long=*/true);
}

}  // namespace libgc

}  // namespace tidemark
