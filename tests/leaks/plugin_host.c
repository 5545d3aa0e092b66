// usage: plugin_host PLUGIN... Has each lose a block, from the root directory, and unloads it. Like
// a program that counts its allocations, it has a malloc that passes calls on.

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming)
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* block, size_t bytes);
// NOLINTEND(readability-identifier-naming)

static volatile long allocations;

static void* Counted(void* block) {
  ++allocations;
  return block;
}

void* malloc(size_t bytes) { return Counted(__libc_malloc(bytes)); }
void* calloc(size_t count, size_t bytes) { return Counted(__libc_calloc(count, bytes)); }
void* realloc(void* block, size_t bytes) { return Counted(__libc_realloc(block, bytes)); }

int main(int count, char** arguments) {
  const int directory = open(".", O_PATH);
  for (int i = 1; i < count; ++i) {
    void* plugin = dlopen(arguments[i], RTLD_NOW);
    if (plugin == NULL || chdir("/") != 0) return 1;
    for (int j = 0; j < 10; ++j) ((void (*)(void))dlsym(plugin, "LeakInPlugin"))();
    if (dlclose(plugin) != 0 || fchdir(directory) != 0) return 1;
  }
  return 0;
}
