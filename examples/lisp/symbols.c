// The intern table. It holds its symbols weakly, and learns from a queue which ones have died, so
// it never has to search for them.

#include <string.h>

#include "lisp.h"

enum { kBuckets = 4096 };

typedef struct Entry {
  struct Entry* next;
  struct Entry** link;  // What points to this entry.
  tidemark_ref* symbol;
} Entry;

static Entry* buckets[kBuckets];
static size_t entries;
static tidemark_ref_queue* dead;
static Value globals;  // A symbol with a definition must stay, even if nothing else mentions it.

void start_symbols(void) { dead = checked(tidemark_ref_queue_create()); }

static void drop_dead_entries(void) {
  for (tidemark_ref* ref; (ref = tidemark_ref_queue_take(dead, 0)) != NULL; --entries) {
    const Entry* entry = tidemark_ref_data(ref);
    *entry->link = entry->next;
    if (entry->next != NULL) entry->next->link = entry->link;
    tidemark_ref_destroy(ref);
  }
}

static Entry** bucket_of(const char* name) {
  size_t hash = 0;
  for (; *name != '\0'; ++name) hash = hash * 31 + (unsigned char)*name;
  return &buckets[hash % kBuckets];
}

Symbol* intern(const char* name) {
  drop_dead_entries();
  Entry** bucket = bucket_of(name);
  for (const Entry* entry = *bucket; entry != NULL; entry = entry->next) {
    Symbol* symbol = tidemark_ref_get(entry->symbol);
    if (symbol != NULL && strcmp(symbol->name, name) == 0) return symbol;
  }

  Symbol* symbol = new_symbol(name);
  Entry* entry = checked(tidemark_alloc(heap, sizeof *entry));
  tidemark_ref* ref = checked(tidemark_ref_create_queued(symbol, TIDEMARK_REF_WEAK, dead, entry));
  *entry = (Entry){*bucket, bucket, ref};
  if (entry->next != NULL) entry->next->link = &entry->next;
  *bucket = entry;
  ++entries;
  return symbol;
}

size_t count_symbols(void) {
  drop_dead_entries();
  return entries;
}

void define(Symbol* symbol, Value value) {
  if (symbol->global == NULL) globals = cons(symbol, globals);
  symbol->global = cons(symbol, value);
}
