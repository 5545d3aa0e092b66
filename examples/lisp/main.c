// Runs a Lisp program: interpreter FILE [LIMIT_MIB]

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lisp.h"

int main(int argc, char** argv) {
  char* end = "";
  const size_t limit_mib = argc == 3 ? strtoul(argv[2], &end, 10) : 0;
  if (argc < 2 || argc > 3 || *end != '\0' || limit_mib > SIZE_MAX >> 20) {
    fputs("usage: interpreter FILE [LIMIT_MIB]\n", stderr);
    return 2;
  }
  FILE* source = fopen(argv[1], "r");
  if (source == NULL) fail("cannot open %s: %s", argv[1], strerror(errno));

  start_heap(limit_mib << 20);
  start_symbols();
  define_forms();
  define_builtins();
  for (Value expression; read_value(source, &expression);) eval(expression, NULL);
  if (ferror(source)) fail("cannot read %s", argv[1]);
  return 0;
}
