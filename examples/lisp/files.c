// Files, which a finalizer closes. The language has no other way to close one.

#include <errno.h>
#include <string.h>

#include "lisp.h"

enum { kMaxLineBytes = 4096 };

static void close_file(void* file, void* unused) {
  (void)unused;
  fclose(((File*)file)->stream);
}

File* open_file(const char* path) {
  FILE* stream = fopen(path, "r");
  // Cycles are paced by memory, and descriptors can run out first.
  if (stream == NULL && errno == EMFILE && tidemark_collect() == 0) stream = fopen(path, "r");
  if (stream == NULL) fail("cannot open %s: %s", path, strerror(errno));

  File* file = checked(tidemark_alloc_leaf(heap, sizeof *file));
  *file = (File){kFile, stream};
  if (tidemark_finalizer_register(file, close_file, NULL) != 0) fail("%s", strerror(errno));
  return file;
}

// NULL at the end. A longer line than the buffer comes in pieces.
String* read_line(File* file) {
  char line[kMaxLineBytes];
  const bool has_line = fgets(line, sizeof line, file->stream) != NULL;
  tidemark_keep_alive(file);  // Or its finalizer could close the stream under fgets.
  if (!has_line) return NULL;
  line[strcspn(line, "\n")] = '\0';
  return new_string(line);
}
