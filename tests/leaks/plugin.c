#include <stdlib.h>

void LeakInPlugin(void) {
  void* volatile block = malloc(77); /* in the plugin */
  (void)block;
  block = NULL;
}
