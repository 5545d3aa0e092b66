// Threads, mappings and libraries that come and go while cycles run, each carrying the only
// pointer to a witness; and kernel interfaces that the library also uses or cannot see into.

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/hazards/scenario.h"

enum { kCycles = 20, kPageBytes = 4096 };

static void* Exchange(void* witness) {
  FreeWitness(witness);
  return NewWitness();
}

SCENARIO(StartAndEndThreads) {
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT(threads); ++i) threads[i] = Start(Exchange, NewWitness());
  StartCycles();
  for (size_t i = 0; FewerCyclesThan(kCycles); i = (i + 1) % COUNT(threads)) {
    threads[i] = Start(Exchange, Join(threads[i]));
  }
  StopCycles();
  ExpectCollection();
  for (size_t i = 0; i < COUNT(threads); ++i) FreeWitness(Join(threads[i]));
}

static char* Remap(char* from, size_t old_bytes, size_t bytes, char* to) {
  char* moved = mremap(from, old_bytes, bytes, MREMAP_MAYMOVE | (to ? MREMAP_FIXED : 0), to);
  CHECK(moved != MAP_FAILED);
  return moved;
}

// Takes a mapping of 1 MiB that starts with a pointer, and returns one.
static char* Rearrange(char* memory, size_t way) {
  if (way == 0) return Remap(Remap(memory, MIB, 4 * MIB, NULL), 4 * MIB, MIB, NULL);
  if (way == 1) return Remap(memory, MIB, MIB, Map(MIB));
  if (way == 2) {
    // Its halves are mapped apart, and mremap needs them merged.
    CHECK(mmap(memory + MIB / 2, MIB / 2, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    char* half = Remap(memory, MIB / 2, MIB, NULL);
    CHECK(munmap(memory + MIB / 2, MIB / 2) == 0);
    return half;
  }
  char* copy = memcpy(Map(MIB), memory, sizeof(void*));
  CHECK(munmap(memory, MIB) == 0);
  return copy;
}

SCENARIO(MapRemapAndUnmap) {
  char* mappings[7];
  for (size_t i = 0; i < COUNT(mappings); ++i) *(Witness**)(mappings[i] = Map(MIB)) = NewWitness();
  StartCycles();
  for (size_t i = 0; FewerCyclesThan(kCycles); ++i) {
    char** mapping = &mappings[i % COUNT(mappings)];
    *mapping = Rearrange(*mapping, i % 4);
    Witness** slot = (Witness**)*mapping;
    if (i % 5 == 0) *slot = Exchange(*slot);
    if (i % 3 == 0) usleep(50);
  }
  StopCycles();
  ExpectCollection();
  for (size_t i = 0; i < COUNT(mappings); ++i) FreeWitness(*(Witness**)mappings[i]);
}

static atomic_bool done;

static void* KeepMapping(UNUSED void* nothing) {
  char* arena = Map(GIB);
  Witness** slot = memcpy(arena, &(Witness*){NewWitness()}, sizeof(void*));
  for (size_t at = MIB; !done; at = (at + 16 * KIB) % GIB, usleep(50)) {
    CHECK(madvise(arena + at, kPageBytes, MADV_DONTFORK) == 0);
    Witness** next = memcpy(arena + at, slot, sizeof(void*));
    CHECK(mmap(slot, kPageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
               -1, 0) == slot);
    slot = next;
  }
  FreeWitness(*slot);
  return NULL;
}

// As V8 does with every page of its heap.
SCENARIO(KeepMappingWithoutInheritance) {
  const pthread_t thread = Start(KeepMapping, NULL);
  for (int i = 0; i < 3; ++i) ExpectCollection();
  done = true;
  Join(thread);
}

// The kernel merges such neighbours unless one of them is being tracked.
SCENARIO(RemapMergedNeighbours) {
  char* memory = Map(2 * MIB);
  CHECK(mprotect(memory + MIB, MIB, PROT_NONE) == 0);
  *(Witness**)memory = NewWitness();
  Collect();
  CHECK(mprotect(memory + MIB, MIB, PROT_READ | PROT_WRITE) == 0);
  memory = Remap(memory, 2 * MIB, 8 * MIB, NULL);
  ExpectCollection();
  FreeWitness(*(Witness**)memory);
}

SCENARIO(LoadAndUnload) {
  StartCycles();
  for (int i = 0; FewerCyclesThan(kCycles); ++i) {
    void* plugin = Load("libplugin.so", RTLD_LOCAL);
    Witness** global = ((Witness * *(*)(void)) Symbol(plugin, "PluginGlobal"))();
    CHECK(*global == NULL);  // So it was truly unloaded.
    *global = NewWitness();
    void* block = ((void* (*)(size_t))Symbol(plugin, "PluginAllocate"))(100);
    if (i % 8 == 0) AwaitCycles(1);
    FreeWitness(*global);
    CHECK(dlclose(plugin) == 0);
    free(block);
  }
  StopCycles();
  ExpectCollection();
}

static int faults;
static atomic_int faults_served;

static void* ServeOneFault(UNUSED void* nothing) {
  struct uffd_msg message;
  CHECK(read(faults, &message, sizeof message) == sizeof message);
  ++faults_served;
  Collect();  // While the other thread waits in its fault.
  struct uffdio_copy copy = {message.arg.pagefault.address & -kPageBytes,
                             (uintptr_t)memset(Map(kPageBytes), 'u', kPageBytes), kPageBytes, 0, 0};
  CHECK(ioctl(faults, UFFDIO_COPY, &copy) == 0);
  return NULL;
}

// On a mapping that the library is tracking already. A cycle must not touch its missing pages.
SCENARIO(UseOwnUserfaultfd) {
  faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);
  if (faults < 0) Skip("needs userfaultfd");
  CHECK(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
  char* memory = Map(MIB);
  Witness** slot = (Witness**)memory;
  *slot = NewWitness();
  Collect();
  struct uffdio_register request = {{(uintptr_t)memory, MIB}, UFFDIO_REGISTER_MODE_MISSING, 0};
  CHECK((Is("raw") ? syscall(SYS_ioctl, faults, UFFDIO_REGISTER, &request)
                   : ioctl(faults, UFFDIO_REGISTER, &request)) == 0);
  const pthread_t server = Start(ServeOneFault, NULL);
  ExpectCollection();
  *slot = Exchange(*slot);
  ExpectCollection();
  CHECK(faults_served == 0 && AllAre(memory + MIB / 2, kPageBytes, 'u') && faults_served == 1);
  Join(server);
  FreeWitness(*slot);
}

typedef struct {
  int file;
  struct io_uring_params layout;
  char* rings;
  struct io_uring_sqe* entry;
} Ring;

static Ring OpenRing(void) {
  Ring ring = {0};
  ring.file = (int)syscall(SYS_io_uring_setup, 1, &ring.layout);
  if (ring.file < 0) Skip("needs io_uring");
  const int access = PROT_READ | PROT_WRITE;
  ring.rings = mmap(NULL, kPageBytes, access, MAP_SHARED, ring.file, IORING_OFF_SQ_RING);
  ring.entry = mmap(NULL, kPageBytes, access, MAP_SHARED, ring.file, IORING_OFF_SQES);
  CHECK(ring.rings != MAP_FAILED && ring.entry != MAP_FAILED);
  return ring;
}

static void Submit(const Ring* ring, struct io_uring_sqe entry) {
  *ring->entry = entry;
  ++*(atomic_uint*)(ring->rings + ring->layout.sq_off.tail);
  CHECK(syscall(SYS_io_uring_enter, ring->file, 1, 0, 0, NULL, 0) == 1);
}

static int AwaitCompletion(const Ring* ring) {
  AWAIT(*(atomic_uint*)(ring->rings + ring->layout.cq_off.tail) == 1);
  return ((struct io_uring_cqe*)(ring->rings + ring->layout.cq_off.cqes))->res;
}

// One of the kernel's worker threads, which answer no signal, writes the only pointer into an old
// block. A registered buffer is written through its pinned pages, without a fault.
SCENARIO(ReadThroughIoUring) {
  static void* volatile* volatile block;
  static void* volatile source;
  const Ring ring = OpenRing();
  int ends[2];
  CHECK(pipe(ends) == 0);
  block = Filled(32 * KIB, 0);
  const struct iovec buffer = {(void*)block, 32 * KIB};
  if (Is("registered")) {
    CHECK(syscall(SYS_io_uring_register, ring.file, IORING_REGISTER_BUFFERS, &buffer, 1) == 0);
  }
  Submit(&ring, (struct io_uring_sqe){
                    .opcode = Is("registered") ? IORING_OP_READ_FIXED : IORING_OP_READ,
                    .flags = IOSQE_ASYNC,
                    .fd = ends[0],
                    .addr = (uintptr_t)&block[2000],
                    .len = sizeof source,
                });
  for (int i = 0; i < 3; ++i) ExpectCollection();
  const Hidden hidden = NewHidden();
  Store(hidden, (void*)&source);
  CHECK(write(ends[1], (void*)&source, sizeof source) == sizeof source);
  source = NULL;
  CHECK(AwaitCompletion(&ring) == sizeof source);
  ExpectKept(hidden);
  block[2000] = NULL;
  ExpectLost(hidden);
}

// No scan can see the pointer in the request's `user_data`.
SCENARIO(KeepInIoUringRequest) {
  const Ring ring = OpenRing();
  int ends[2];
  char byte = 0;
  CHECK(pipe(ends) == 0);
  may_leak = true;
  const Hidden hidden = NewHidden();
  Submit(&ring, (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                      .fd = ends[0],
                                      .addr = (uintptr_t)&byte,
                                      .len = 1,
                                      .user_data = hidden.inverted});
  ExpectKept(hidden);
}

static int unmapped_ring;
static atomic_bool has_collected;

static void* ReferToGarbage(UNUSED void* nothing) {
  tidemark_ref* reference = tidemark_ref_create(malloc(64), TIDEMARK_REF_WEAK);
  WipeDeadStack();
  return reference;
}

static void* MapRingOnceCleared(void* reference) {
  while (!tidemark_ref_cleared(reference)) {
    if (has_collected) return NULL;
  }
  void* queue = mmap(NULL, kPageBytes, PROT_READ, MAP_SHARED, unmapped_ring, IORING_OFF_SQ_RING);
  while (!has_collected) CHECK(tidemark_ref_cleared(reference));
  return queue;
}

// A new ring cancels a cycle whose final stop has not seen it.
SCENARIO(MapIoUringAsAReferenceIsCleared) {
  unmapped_ring = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
  if (unmapped_ring < 0) Skip("needs io_uring");
  for (int round = 0; round < 20; ++round) {
    tidemark_ref* reference = Join(Start(ReferToGarbage, NULL));
    has_collected = false;
    const pthread_t watcher = Start(MapRingOnceCleared, reference);
    Nap();
    tidemark_collect_young();
    has_collected = true;
    void* queue = Join(watcher);
    CHECK(queue == NULL || munmap(queue, kPageBytes) == 0);
    Collect();  // Finds the ring gone.
  }
}
