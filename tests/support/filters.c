#include "tests/support/filters.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CALL(name) \
  { #name, SYS_##name, 0, 0, 0 }
#define IOCTL(name, request) \
  { name, SYS_ioctl, 1, 0xffff, 0xffff & (request) }

// A call matches if the low half of one argument, masked, has the value.
static const struct Call {
  const char* name;
  unsigned number, argument, mask, value;
} kCalls[] = {
    {"clone_process", SYS_clone, 0, CLONE_THREAD, 0},
    {"clone_thread", SYS_clone, 0, CLONE_THREAD, CLONE_THREAD},
    // The loader's calls are not among these.
    {"mmap_heap", SYS_mmap, 3, MAP_FIXED_NOREPLACE, MAP_FIXED_NOREPLACE},
    {"MADV_DONTNEED", SYS_madvise, 2, ~0U, MADV_DONTNEED},
    IOCTL("PAGEMAP_SCAN", 0x6610),
    IOCTL("UFFDIO_API", UFFDIO_API),
    IOCTL("UFFDIO_REGISTER", UFFDIO_REGISTER),
    IOCTL("UFFDIO_WRITEPROTECT", UFFDIO_WRITEPROTECT),
    CALL(accept4),
    CALL(bind),
    CALL(clone3),
    CALL(close_range),
    CALL(getcpu),
    CALL(getdents64),
    CALL(getppid),
    CALL(getrandom),
    CALL(kill),
    CALL(listen),
    CALL(lseek),
    CALL(madvise),
    CALL(mincore),
    CALL(mmap),
    CALL(mremap),
    CALL(munmap),
    CALL(newfstatat),
    CALL(ppoll),
    CALL(prctl),
    CALL(pread64),
    CALL(process_vm_readv),
    CALL(ptrace),
    CALL(renameat),
    CALL(rt_tgsigqueueinfo),
    CALL(sched_getaffinity),
    CALL(sched_setaffinity),
    CALL(sched_yield),
    CALL(socket),
    CALL(socketpair),
    CALL(sysinfo),
    CALL(tgkill),
    CALL(unshare),
    CALL(userfaultfd),
    CALL(waitid),
    CALL(write),
};

static _Noreturn void Fail(const char* problem, const char* detail) {
  fprintf(stderr, "%s: %s\n", problem, detail);
  abort();
}

static int Install(struct sock_filter* filter, size_t count, unsigned flags) {
  const struct sock_fprog program = {count, filter};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  flags |= SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
  const long result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
  if (result < 0) Fail("seccomp", strerror(errno));
  return (int)result;
}

static int Answer(const char* name, unsigned action, unsigned flags) {
  const struct Call* call = kCalls;
  while (strcmp(call->name, name) != 0) {
    if (++call == kCalls + COUNT(kCalls)) Fail("unknown call", name);
  }
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call->number, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * call->argument),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, call->mask),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call->value, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  return Install(filter, COUNT(filter), flags);
}

void Deny(const char* name, unsigned action) { Answer(name, action, 0); }

int Intercept(const char* name) {
  return Answer(name, SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
}

void AllowOnly(const unsigned* calls, size_t count) {
  struct sock_filter filter[64] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  if (count + 3 > COUNT(filter)) Fail("AllowOnly", "too many calls");
  for (size_t i = 0; i < count; ++i) {
    filter[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], count - i, 0);
  }
  filter[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);
  filter[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  Install(filter, count + 3, 0);
}
