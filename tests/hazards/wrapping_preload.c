// A second preload that allocates inside its wrappers, as tracers and sandboxes do.

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_int wrapped_calls;

static void* Next(const char* name) {
  ++wrapped_calls;
  free(calloc(1, 100));
  free(malloc(8 << 20));
  return dlsym(RTLD_NEXT, name);
}

void* mmap(void* address, size_t bytes, int protection, int flags, int file, off_t offset) {
  return ((__typeof__(&mmap))Next("mmap"))(address, bytes, protection, flags, file, offset);
}

int munmap(void* address, size_t bytes) {
  return ((__typeof__(&munmap))Next("munmap"))(address, bytes);
}

int madvise(void* address, size_t bytes, int advice) {
  return ((__typeof__(&madvise))Next("madvise"))(address, bytes, advice);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return ((__typeof__(&open))Next("open"))(path, flags, mode);
}

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  return (int)syscall(SYS_ioctl, file, request, argument);
}

__attribute__((constructor)) static void MapAtStart(void) {
  munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}
