// A library for scenarios to load and unload. Under RTLD_DEEPBIND its malloc is glibc's.

#include <malloc.h>

static void* global;
static _Thread_local void* per_thread;

void** PluginGlobal(void) { return &global; }
void** PluginThreadLocal(void) { return &per_thread; }

void* PluginAllocate(size_t bytes) {
  void* volatile block = malloc(bytes);  // No tail call: the plugin is to be on the stack.
  return block;
}

size_t PluginBytesInUse(void) {
  const struct mallinfo2 info = mallinfo2();
  return info.uordblks + info.hblkhd;
}
