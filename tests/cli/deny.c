// deny CALL ERRNO COMMAND...: runs the command with one system call failing, as in a container or
// on an older kernel.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
  const char* name;
  unsigned number;
  unsigned request_mask, request;  // For the low half of the second argument.
} kCalls[] = {
    {"clone", SYS_clone, 0, 0},
    {"userfaultfd", SYS_userfaultfd, 0, 0},
    {"UFFDIO_API", SYS_ioctl, 0xffff, 0xaa3f},
    {"PAGEMAP_SCAN", SYS_ioctl, 0xffff, 0x6610},
};

int main(int argc, char** argv) {
  for (size_t i = 0; argc > 3 && i < sizeof kCalls / sizeof *kCalls; ++i) {
    if (strcmp(argv[1], kCalls[i].name) != 0) continue;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kCalls[i].number, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, kCalls[i].request_mask),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kCalls[i].request, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | atoi(argv[2])),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) {
      execv(argv[3], argv + 3);
    }
    perror("deny");
  }
  return 125;
}
