// Values, and the layouts that tell the collector where their pointers are.

#include <string.h>

#include "lisp.h"

#define POINTERS(...) \
  (const size_t[]){__VA_ARGS__}, sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t)

tidemark_region* heap;
static const tidemark_layout *pair_layout, *symbol_layout, *vector_layout, *closure_layout;

static const tidemark_layout* layout(const char* name, size_t size, const size_t* offsets,
                                     size_t count) {
  return checked((void*)tidemark_layout_register(name, size, offsets, count));
}

static const tidemark_layout* with_tail(const char* name, const tidemark_layout* element,
                                        size_t header_size, const size_t* offsets, size_t count) {
  const tidemark_layout* header = layout(name, header_size, offsets, count);
  return checked((void*)tidemark_layout_register_tail(name, header, element));
}

void start_heap(size_t limit_bytes) {
  heap = checked(tidemark_region_register("lisp", limit_bytes, 0));
  // A pointer slot may hold anything, so integers and static builtins need no special care.
  const tidemark_layout* slot = layout("slot", sizeof(Value), POINTERS(0));
  const tidemark_layout* letter = layout("letter", 1, NULL, 0);
  pair_layout = layout("pair", sizeof(Pair), POINTERS(offsetof(Pair, car), offsetof(Pair, cdr)));
  symbol_layout = with_tail("symbol", letter, sizeof(Symbol), POINTERS(offsetof(Symbol, global)));
  vector_layout = with_tail("vector", slot, sizeof(Vector), NULL, 0);
  closure_layout = with_tail("closure", slot, sizeof(Closure),
                             POINTERS(offsetof(Closure, parameters), offsetof(Closure, body)));
}

Pair* cons(Value car, Value cdr) {
  Pair* pair = checked(tidemark_alloc_typed(heap, pair_layout, 1));
  *pair = (Pair){kPair, car, cdr};
  return pair;
}

String* new_string(const char* text) {
  const size_t size = strlen(text) + 1;
  String* string = checked(tidemark_alloc_leaf(heap, sizeof(String) + size));
  string->type = kString;
  memcpy(string->text, text, size);
  return string;
}

Symbol* new_symbol(const char* name) {
  const size_t size = strlen(name) + 1;
  Symbol* symbol = checked(tidemark_alloc_typed(heap, symbol_layout, size));
  symbol->type = kSymbol;
  memcpy(symbol->name, name, size);
  return symbol;
}

Vector* new_vector(size_t length) {
  Vector* vector = checked(tidemark_alloc_typed(heap, vector_layout, length));
  *vector = (Vector){kVector, length};
  return vector;
}

Closure* new_closure(Value parameters, Value body, size_t length) {
  Closure* closure = checked(tidemark_alloc_typed(heap, closure_layout, length));
  *closure = (Closure){kClosure, parameters, body, length};
  return closure;
}

Type type_of(Value value) {
  if (value == NULL) return kNil;
  return (uintptr_t)value % 2 == 1 ? kInteger : *(Type*)value;
}

void* as(Type type, Value value) {
  static const char* const kNames[] = {"()",         "an integer", "a pair",
                                       "a string",   "a symbol",   "a vector",
                                       "a function", "a builtin",  "a file"};
  if (type_of(value) != type) fail("expected %s, not %s", kNames[type], kNames[type_of(value)]);
  return value;
}

Value integer(intptr_t number) {
  if (__builtin_mul_overflow(number, 2, &number)) fail("integer overflow");
  return (Value)(number + 1);
}

intptr_t number_of(Value value) { return (intptr_t)as(kInteger, value) >> 1; }

Value car(Value pair) { return ((Pair*)as(kPair, pair))->car; }

Value cdr(Value pair) { return ((Pair*)as(kPair, pair))->cdr; }

size_t length_of(Value list) {
  size_t length = 0;
  for (; list != NULL; list = cdr(list)) ++length;
  return length;
}
