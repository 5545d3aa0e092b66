// The functions that Lisp programs start with.

#include <inttypes.h>

#include "lisp.h"

static Value truth(bool holds) { return holds ? integer(1) : NULL; }

static Value add(Value* x) { return integer(number_of(x[0]) + number_of(x[1])); }
static Value subtract(Value* x) { return integer(number_of(x[0]) - number_of(x[1])); }
static Value less(Value* x) { return truth(number_of(x[0]) < number_of(x[1])); }
static Value same(Value* x) { return truth(x[0] == x[1]); }

static Value multiply(Value* x) {
  intptr_t product;
  if (__builtin_mul_overflow(number_of(x[0]), number_of(x[1]), &product)) fail("integer overflow");
  return integer(product);
}

static Value pair(Value* x) { return cons(x[0], x[1]); }
static Value first(Value* x) { return car(x[0]); }
static Value rest(Value* x) { return cdr(x[0]); }

static Value* item(Value vector, Value index) {
  Vector* items = as(kVector, vector);
  if ((size_t)number_of(index) >= items->length) fail("index out of range");
  return &items->items[number_of(index)];
}

static Value make_vector(Value* x) {
  if (number_of(x[0]) < 0) fail("negative length");
  return new_vector(number_of(x[0]));
}

static Value vector_ref(Value* x) { return *item(x[0], x[1]); }
static Value vector_set(Value* x) { return *item(x[0], x[1]) = x[2]; }

static Value numbered_symbol(Value* x) {
  char name[32];
  snprintf(name, sizeof name, "s%" PRIdPTR, number_of(x[0]));
  return intern(name);
}

static Value symbol_count(Value* x) {
  (void)x;
  return integer((intptr_t)count_symbols());
}

static Value open_path(Value* x) { return open_file(((String*)as(kString, x[0]))->text); }
static Value next_line(Value* x) { return read_line(as(kFile, x[0])); }

static Value print_line(Value* x) {
  print(x[0]);
  putchar('\n');
  return x[0];
}

static Value collect(Value* x) {
  (void)x;
  return truth(tidemark_collect() == 0);
}

static Builtin builtins[] = {
    {kBuiltin, "+", 2, add},
    {kBuiltin, "-", 2, subtract},
    {kBuiltin, "*", 2, multiply},
    {kBuiltin, "<", 2, less},
    {kBuiltin, "=", 2, same},
    {kBuiltin, "cons", 2, pair},
    {kBuiltin, "car", 1, first},
    {kBuiltin, "cdr", 1, rest},
    {kBuiltin, "make-vector", 1, make_vector},
    {kBuiltin, "vector-ref", 2, vector_ref},
    {kBuiltin, "vector-set!", 3, vector_set},
    {kBuiltin, "numbered-symbol", 1, numbered_symbol},
    {kBuiltin, "symbol-count", 0, symbol_count},
    {kBuiltin, "open", 1, open_path},
    {kBuiltin, "read-line", 1, next_line},
    {kBuiltin, "print", 1, print_line},
    {kBuiltin, "collect", 0, collect},
};

void define_builtins(void) {
  for (size_t i = 0; i < sizeof builtins / sizeof *builtins; ++i) {
    define(intern(builtins[i].name), &builtins[i]);
  }
}
