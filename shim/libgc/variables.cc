#include "shim/libgc/variables.h"

#include <csignal>

#include "shim/export.h"
#include "shim/libgc/client.h"

namespace tidemark {

// The exported variables, with their getters and setters, and the settings that only tune libgc.
namespace libgc {

// Types cannot be put in parentheses. NOLINTBEGIN(bugprone-macro-parentheses)
#define TIDEMARK_ACCESSORS(Type, name, variable)            \
  TIDEMARK_EXPORT Type GC_get_##name() { return variable; } \
  TIDEMARK_EXPORT void GC_set_##name(Type value) { variable = value; }
#define TIDEMARK_DEFINE(Type, name, initial) \
  TIDEMARK_VARIABLE Type GC_##name;          \
  Type GC_##name = initial;
#define TIDEMARK_SETTING(Type, name, initial) \
  TIDEMARK_DEFINE(Type, name, initial)        \
  TIDEMARK_ACCESSORS(Type, name, GC_##name)
// One that has no exported variable.
#define TIDEMARK_PRIVATE_SETTING(Type, name, initial) \
  static Type name = initial;                         \
  TIDEMARK_ACCESSORS(Type, name, name)
// NOLINTEND(bugprone-macro-parentheses)

Word GC_gc_no = 0;
int GC_dont_gc = 0;
int GC_all_interior_pointers = 1;
int GC_finalize_on_demand = 0;
int GC_find_leak = 0;
Word GC_free_space_divisor = 3;
Word GC_non_gc_bytes = 0;
char* GC_stackbottom = nullptr;
void* GC_least_plausible_heap_addr = nullptr;
void* GC_greatest_plausible_heap_addr = nullptr;
OutOfMemoryHandler GC_oom_fn = [](size_t) -> void* { return nullptr; };
Procedure GC_finalizer_notifier = nullptr;
Procedure GC_push_other_roots = [] {};  // A client's own must call the one that it replaces.
ResizeHandler GC_on_heap_resize = nullptr;
AbortHandler GC_on_abort = [](const char* message) {
  if (message != nullptr) os::Warn(message);
};

TIDEMARK_ACCESSORS(int, all_interior_pointers, GC_all_interior_pointers)
TIDEMARK_ACCESSORS(int, finalize_on_demand, GC_finalize_on_demand)
TIDEMARK_ACCESSORS(OutOfMemoryHandler, oom_fn, GC_oom_fn)
TIDEMARK_ACCESSORS(Procedure, finalizer_notifier, GC_finalizer_notifier)
TIDEMARK_ACCESSORS(Procedure, push_other_roots, GC_push_other_roots)
TIDEMARK_ACCESSORS(ResizeHandler, on_heap_resize, GC_on_heap_resize)
TIDEMARK_ACCESSORS(AbortHandler, abort_func, GC_on_abort)
TIDEMARK_ACCESSORS(Procedure, start_callback, client.on_start)
TIDEMARK_ACCESSORS(EventHandler, on_collection_event, client.on_event)
TIDEMARK_ACCESSORS(StopFunction, stop_func, client.default_stop_function)
TIDEMARK_ACCESSORS(WarningHandler, warn_proc, client.on_warning)
TIDEMARK_ACCESSORS(int, disable_automatic_collection, client.is_only_explicit)

TIDEMARK_EXPORT Word GC_get_gc_no() { return GC_gc_no; }
TIDEMARK_EXPORT unsigned GC_get_version() { return 8 << 16 | 2 << 8 | 2; }

// A program that asks for either of these relies on it.
TIDEMARK_EXPORT int GC_get_find_leak() { return GC_find_leak; }
TIDEMARK_EXPORT void GC_set_find_leak(int on) {
  if (on != 0) Refuse("GC_set_find_leak");
}
TIDEMARK_EXPORT int GC_get_pages_executable() { return 0; }
TIDEMARK_EXPORT void GC_set_pages_executable(int on) {
  if (on != 0) Refuse("GC_set_pages_executable");
}

// ---- The rest is remembered, and has no effect. docs/libgc.md lists it. ----

TIDEMARK_ACCESSORS(Word, free_space_divisor, GC_free_space_divisor)
TIDEMARK_ACCESSORS(Word, non_gc_bytes, GC_non_gc_bytes)
TIDEMARK_SETTING(int, java_finalization, 1)
TIDEMARK_SETTING(int, dont_expand, 0)
TIDEMARK_SETTING(int, dont_precollect, 0)
TIDEMARK_SETTING(int, full_freq, 19)
TIDEMARK_SETTING(int, no_dls, 0)
TIDEMARK_SETTING(Word, max_retries, 0)
TIDEMARK_SETTING(Word, time_limit, 999'999)
TIDEMARK_DEFINE(int, use_entire_heap, 0)
TIDEMARK_DEFINE(int, parallel, 0)
TIDEMARK_PRIVATE_SETTING(Word, allocd_bytes_per_finalizer, 10'000)
TIDEMARK_PRIVATE_SETTING(size_t, min_bytes_allocd, 1)
TIDEMARK_PRIVATE_SETTING(int, rate, 10)
TIDEMARK_PRIVATE_SETTING(int, max_prior_attempts, 1)
TIDEMARK_PRIVATE_SETTING(int, force_unmap_on_gcollect, 0)
TIDEMARK_PRIVATE_SETTING(int, manual_vdb_allowed, 0)
TIDEMARK_PRIVATE_SETTING(int, suspend_signal, SIGPWR)
TIDEMARK_PRIVATE_SETTING(int, thr_restart_signal, SIGXCPU)

struct TimeLimit {
  Word milliseconds, nanoseconds;
};
static Word time_limit_nanoseconds = 0;
TIDEMARK_EXPORT TimeLimit GC_get_time_limit_tv() { return {GC_time_limit, time_limit_nanoseconds}; }
TIDEMARK_EXPORT void GC_set_time_limit_tv(TimeLimit limit) {
  GC_time_limit = limit.milliseconds;
  time_limit_nanoseconds = limit.nanoseconds;
}

TIDEMARK_EXPORT int GC_get_parallel() { return GC_parallel; }
TIDEMARK_EXPORT int GC_is_incremental_mode() { return 0; }
TIDEMARK_EXPORT int GC_incremental_protection_needs() { return 0; }
TIDEMARK_EXPORT void GC_enable_incremental() { client.Start(); }

// Their arguments, if any, do not matter.
#define TIDEMARK_IGNORED(name) \
  TIDEMARK_EXPORT void GC_##name() {}
TIDEMARK_IGNORED(set_markers_count)
TIDEMARK_IGNORED(start_mark_threads)
TIDEMARK_IGNORED(start_incremental_collection)
TIDEMARK_IGNORED(start_performance_measurement)
TIDEMARK_IGNORED(set_log_fd)
TIDEMARK_IGNORED(set_handle_fork)
TIDEMARK_IGNORED(atfork_prepare)
TIDEMARK_IGNORED(atfork_parent)
TIDEMARK_IGNORED(atfork_child)
TIDEMARK_IGNORED(deinit)
TIDEMARK_IGNORED(register_displacement)
TIDEMARK_IGNORED(debug_register_displacement)
TIDEMARK_IGNORED(register_has_static_roots_callback)
TIDEMARK_IGNORED(register_altstack)
TIDEMARK_IGNORED(register_describe_type_fn)
TIDEMARK_IGNORED(allow_register_threads)
TIDEMARK_IGNORED(change_stubborn)
TIDEMARK_IGNORED(end_stubborn_change)
TIDEMARK_IGNORED(debug_change_stubborn)
TIDEMARK_IGNORED(debug_end_stubborn_change)
TIDEMARK_IGNORED(ignore_warn_proc)
TIDEMARK_IGNORED(noop1)

}  // namespace libgc

}  // namespace tidemark
