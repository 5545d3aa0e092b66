/* A threaded service with a healthy cache and four faults. For each line of input its workers serve
 * a batch of requests, and it prints its pid. With an argument, a forked worker does all that. */

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/leaks/common.h"

enum { kWorkers = 2, kEntries = 51200, kEntryBytes = 4096, kBatch = 500 };

struct Link {
  struct Link* next;
  char* text;
};

static void** cache;
static struct Link* history;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t batch_edge;

static NOINLINE void* xmalloc(size_t bytes) {
  void* block = malloc(bytes);
  Check(block != NULL, "malloc");
  return Used(memset(block, 0, bytes));
}

static NOINLINE void Refresh(size_t entry) {
  free(cache[entry]);
  cache[entry] = xmalloc(kEntryBytes); /* cache */
}

static NOINLINE void Serve(size_t request) {
  pthread_mutex_lock(&lock);
  Refresh(request * 7919 % kEntries);
  struct Link* link = xmalloc(48); /* growing */
  link->next = history;
  history = link;
  pthread_mutex_unlock(&lock);
  Used(xmalloc(200)); /* frequent */
}

static NOINLINE void LeakOnce(void) {
  Used(xmalloc(100));                           /* single */
  struct Link* first = xmalloc(sizeof *first);  /* cycle first */
  struct Link* second = xmalloc(sizeof *first); /* cycle second */
  first->next = second;
  second->next = first;
  second->text = xmalloc(1000); /* cycle text */
  Used(first);
}

static void* Work(void* unused) {
  for (size_t request = 0;;) {
    pthread_barrier_wait(&batch_edge);
    for (int i = 0; i < kBatch; ++i) Serve(request++);
    WipeDeadFrames();
    pthread_barrier_wait(&batch_edge);
  }
  return unused;
}

int main(int count, char** arguments) {
  (void)arguments;
  if (count > 1 && fork() != 0) return wait(NULL) > 0 ? 0 : 1;
  cache = xmalloc(kEntries * sizeof *cache);
  for (size_t entry = 0; entry < kEntries; ++entry) Refresh(entry);
  LeakOnce();
  WipeDeadFrames();
  pthread_barrier_init(&batch_edge, NULL, kWorkers + 1);
  for (int i = 0; i < kWorkers; ++i) {
    pthread_t worker;
    Check(pthread_create(&worker, NULL, Work, NULL) == 0, "pthread_create");
  }
  for (char line[16]; fgets(line, sizeof line, stdin) != NULL;) {
    pthread_barrier_wait(&batch_edge);
    pthread_barrier_wait(&batch_edge);
    printf("%d\n", getpid());
    fflush(stdout);
  }
  return 0;
}
