/* Preload ahead of Tidemark: the program then lives on the collector alone. */

#include <stdlib.h>

#include "tidemark.h"

__attribute__((constructor)) static void EnterRegion(void) {
  tidemark_region* region = tidemark_region_register("all", 0, TIDEMARK_REGION_INHERIT);
  if (region == NULL) abort();
  tidemark_region_enter(region);
}

void free(void* block) { (void)block; }
