// Stands in for the library. It prints the stack of each malloc of 7000 to 7999 bytes, as the size
// and then each frame's module and address, separated by tabs.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>

void* __libc_malloc(size_t size);

void* malloc(size_t size) {
  if (size / 1000 == 7) {
    void* frames[32];
    const int count = backtrace(frames, 32);
    dprintf(1, "%zu", size);
    for (int i = 0; i < count; ++i) {
      Dl_info symbol;
      struct link_map* module = NULL;
      dladdr1(frames[i], &symbol, (void**)&module, RTLD_DL_LINKMAP);
      dprintf(1, "\t%s\t0x%lx", symbol.dli_fname, (unsigned long)frames[i] - module->l_addr);
    }
    dprintf(1, "\n");
  }
  return __libc_malloc(size);
}
