// Knows nothing of Tidemark, and loses blocks at one line. It ends when its input does.

#include <stdio.h>
#include <stdlib.h>

int main(void) {
  for (int i = 0; i < 100; ++i) {
    if (malloc(1000) == NULL) return 1;  // Lost.
  }
  getchar();
  return 0;
}
