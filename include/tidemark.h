/* Tidemark's C API. Link with -ltidemark; there is no init call and no thread registration.
 * A function that fails returns NULL or -1 and sets errno. All are safe to call from any thread,
 * but not from a signal handler. */
#ifndef TIDEMARK_H_
#define TIDEMARK_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tidemark_region tidemark_region;
typedef struct tidemark_layout tidemark_layout;
typedef struct tidemark_ref tidemark_ref;
typedef struct tidemark_ref_queue tidemark_ref_queue;

/* ---- Regions ---- */

/* A thread created inside the region starts inside it. */
#define TIDEMARK_REGION_INHERIT 1u
/* The region's finalizers wait for tidemark_finalizers_run. */
#define TIDEMARK_REGION_MANUAL_FINALIZERS 2u

/* A limit of 0 means none. At the limit an allocation collects, then clears soft references, then
 * fails with ENOMEM. */
tidemark_region* tidemark_region_register(const char* name, size_t limit_bytes, unsigned flags);

/* The region's blocks live on until they are unreachable. EBUSY while a thread has entered it. */
int tidemark_region_unregister(tidemark_region* region);

/* This thread's malloc and new now come from the region; NULL leaves. Returns the previous one. */
tidemark_region* tidemark_region_enter(tidemark_region* region);

/* ---- Allocation. free, realloc and malloc_usable_size work on these blocks. ---- */

/* Describes a type of `size` bytes by the offsets of its pointers, which are multiples of 8. */
const tidemark_layout* tidemark_layout_register(const char* name, size_t size,
                                                const size_t* pointer_offsets, size_t count);

/* Describes one `header` followed by any number of `element`s. */
const tidemark_layout* tidemark_layout_register_tail(const char* name,
                                                     const tidemark_layout* header,
                                                     const tidemark_layout* element);

/* Zeroed, and scanned conservatively. */
void* tidemark_alloc(tidemark_region* region, size_t size);

/* Not zeroed. Holds no pointers, and keeps no managed block alive. */
void* tidemark_alloc_leaf(tidemark_region* region, size_t size);

/* Zeroed, and scanned precisely: `count` values, or a header and a tail of `count` elements. */
void* tidemark_alloc_typed(tidemark_region* region, const tidemark_layout* layout, size_t count);

/* The start of the managed block that `address` lies in, or NULL. */
void* tidemark_block_base(const void* address);
/* How many bytes of that block may be used, or 0. */
size_t tidemark_block_size(const void* address);
/* Says that the block owns `bytes` outside the managed heap, as its finalizer may free. They count
 * towards the next cycle until the block is unreachable. Another call replaces the number. */
int tidemark_block_owns(void* block, size_t bytes);

/* ---- Roots. All private memory of the process is a root already. ---- */

/* Adds a range, such as shared memory. Overlapping ranges are refused. */
int tidemark_roots_register(const void* start, size_t size);

/* Skips a range, such as a large buffer of pixels, until it is freed or unmapped. EINVAL in a
 * managed block: use tidemark_alloc_leaf. */
int tidemark_roots_exclude(const void* start, size_t size);

/* Undoes either. */
int tidemark_roots_unregister(const void* start);

/* Keeps a block whose pointer exists only in a pipe, a file or the kernel. Pins are counted. */
int tidemark_pin(void* block);
int tidemark_unpin(void* block);

/* The block is reachable up to this call, whatever the optimiser did. */
void tidemark_keep_alive(const void* block);

/* ---- Cycles and reports ---- */

/* Runs a whole full cycle, then waits for its finalizers (unless called from one). */
int tidemark_collect(void);

/* Runs a young cycle, or a full one where writes cannot be tracked. */
int tidemark_collect_young(void);

/* All that is reachable now, or allocated later, stays until the release: pointers may be hidden.
 * Holds are counted, for the whole process. Meanwhile the two functions above fail with EBUSY. */
int tidemark_cycles_hold(void);
int tidemark_cycles_release(void);

/* Writes a report file, after a full cycle and, if leaks are on, a scan. */
int tidemark_report_write(const char* path);

/* ---- References and finalizers ---- */

typedef enum tidemark_ref_kind {
  TIDEMARK_REF_SOFT,   /* Keeps its block until memory is short. */
  TIDEMARK_REF_WEAK,   /* Clears when its block is unreachable, before the finalizer runs. */
  TIDEMARK_REF_PHANTOM /* Clears when its block is reclaimed, after the finalizer has run. */
} tidemark_ref_kind;

/* `block` is any address in a managed block. The handle lives until it is destroyed. */
tidemark_ref* tidemark_ref_create(void* block, tidemark_ref_kind kind);

/* The same, with `data` that the handle keeps alive, and a queue (or NULL) to join on clearing. */
tidemark_ref* tidemark_ref_create_queued(void* block, tidemark_ref_kind kind,
                                         tidemark_ref_queue* queue, void* data);

/* A weak reference to `key`, whose data is `value`. That is kept alive only while something other
 * than the value keeps the key, and reads as NULL once the reference is cleared. */
tidemark_ref* tidemark_ref_create_ephemeron(void* key, void* value, tidemark_ref_queue* queue);

/* NULL once cleared; always for a phantom. */
void* tidemark_ref_get(tidemark_ref* ref);
void* tidemark_ref_data(tidemark_ref* ref);
int tidemark_ref_cleared(tidemark_ref* ref);

/* Also takes it off its queue. */
void tidemark_ref_destroy(tidemark_ref* ref);

tidemark_ref_queue* tidemark_ref_queue_create(void);

/* Takes the oldest cleared reference, waiting up to `timeout_ms` (-1: for ever). EAGAIN if none. */
tidemark_ref* tidemark_ref_queue_take(tidemark_ref_queue* queue, int timeout_ms);

/* EBUSY while a reference that was created with the queue still exists. */
int tidemark_ref_queue_destroy(tidemark_ref_queue* queue);

/* `run` is called once, on the finalizer thread, when the block is unreachable. `data` is kept
 * alive until then, so it must not lead to the block. Registering again replaces it; NULL or free
 * cancels. None runs at exit. */
int tidemark_finalizer_register(void* block, void (*run)(void* block, void* data), void* data);

/* The same, but the finalizers of the blocks that `block` leads to wait until a cycle after this
 * one has run. If it leads back to itself through another block, it is never finalized. */
int tidemark_finalizer_register_ordered(void* block, void (*run)(void* block, void* data),
                                        void* data);

/* Runs the due finalizers of a TIDEMARK_REGION_MANUAL_FINALIZERS region. Returns how many. */
long tidemark_finalizers_run(tidemark_region* region);

/* ---- Statistics. Pass sizeof the struct: later releases add fields at the end. ---- */

#define TIDEMARK_PAUSE_BUCKETS 24

typedef struct tidemark_ref_stats {
  uint64_t encountered; /* Examined by a cycle. */
  uint64_t discovered;  /* Of those, with a block that was not strongly reachable. */
  uint64_t cleared;     /* Cleared by a cycle; for finalizers, made due. */
} tidemark_ref_stats;

typedef struct tidemark_stats {
  uint64_t young_cycles, full_cycles, cancelled_cycles;
  uint64_t pause_max_us, pause_total_us;
  uint64_t pause_histogram[TIDEMARK_PAUSE_BUCKETS]; /* Entry i: from 2^(i-1) to below 2^i us. */
  uint64_t roots_us, mark_us, references_us, sweep_us;
  uint64_t live_bytes, reclaimed_blocks, reclaimed_bytes, reclaimed_pages;
  uint64_t metadata_bytes;
  tidemark_ref_stats soft, weak, final, phantom;
} tidemark_stats;

typedef struct tidemark_region_stats {
  uint64_t limit_bytes;
  uint64_t used_bytes; /* Counted against the limit now. */
  uint64_t live_bytes; /* What the last cycle kept. */
  uint64_t reclaimed_blocks, reclaimed_bytes;
} tidemark_region_stats;

int tidemark_stats_get(tidemark_stats* stats, size_t size);
int tidemark_region_stats_get(tidemark_region* region, tidemark_region_stats* stats, size_t size);

#ifdef __cplusplus
}
#endif

#endif /* TIDEMARK_H_ */
