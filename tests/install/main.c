// Allocates ten times what its region may hold.

#include <stdio.h>
#include <tidemark.h>

int main(void) {
  tidemark_region* region = tidemark_region_register("installed", 4 << 20, 0);
  for (int i = 0; i < 40 * 1024; ++i) {
    if (tidemark_alloc(region, 1024) == NULL) return 1;
  }
  tidemark_region_stats stats;
  if (tidemark_region_stats_get(region, &stats, sizeof stats) != 0) return 1;
  puts(stats.reclaimed_bytes >= 36 << 20 ? "reclaimed" : "not reclaimed");
  return 0;
}
