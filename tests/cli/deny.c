// deny CALL ERRNO COMMAND...: runs the command with one system call failing, as in a container or
// on an older kernel.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/filters.h"

int main(int argc, char** argv) {
  if (argc > 3) {
    Deny(argv[1], SECCOMP_RET_ERRNO | atoi(argv[2]));
    execv(argv[3], argv + 3);
    perror("deny");
  }
  return 125;
}
