// Every error ends the program.

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "lisp.h"

enum { kMaxStackBytes = 4 << 20 };  // Half of what Linux gives by default.

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("error: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(1);
}

void* checked(void* result) {
  if (result == NULL) fail("%s", errno == ENOMEM ? "out of memory" : strerror(errno));
  return result;
}

void check_depth(void) {
  static uintptr_t top;
  const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  if (here > top) top = here;
  if (top - here > kMaxStackBytes) fail("nested too deeply");
}
