// A server that forgets to free. It runs inside a region, so what it loses is reclaimed, and the
// report names the lines that lost it. `./dev demo` runs it.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tidemark.h>

enum { kRequests = 100000, kReplyBytes = 2000, kLimitMiB = 32 };

typedef struct {
  int id;
  char* user;
} Session;

static void* checked(void* block) {
  if (block != NULL) return block;
  perror("leaky");
  exit(1);
}

static Session* open_session(int id, const char* user) {
  Session* session = checked(malloc(sizeof *session));  // Lost.
  session->id = id;
  session->user = checked(strdup(user));  // Lost with its session.
  return session;
}

static int serve(int id) {
  const Session* session = open_session(id, id % 2 == 0 ? "guest" : "administrator");
  char* reply = checked(malloc(kReplyBytes));  // Lost.
  return snprintf(reply, kReplyBytes, "Hello, %s. You are number %d.", session->user, session->id);
}

int main(void) {
  tidemark_region* region = checked(tidemark_region_register("requests", kLimitMiB << 20, 0));
  tidemark_region_enter(region);
  for (int id = 0; id < kRequests; ++id) serve(id);
  tidemark_region_enter(NULL);

  printf("Served %d requests, which took %d MiB and freed none, in a region of %d MiB.\n",
         kRequests, kRequests * kReplyBytes >> 20, kLimitMiB);
  return 0;
}
