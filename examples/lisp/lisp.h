// A small Lisp with no memory management of its own: it describes its values to Tidemark, keeps
// them in ordinary C variables, and never frees one. Read values.c, symbols.c and files.c first.

#ifndef TIDEMARK_EXAMPLES_LISP_LISP_H_
#define TIDEMARK_EXAMPLES_LISP_LISP_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <tidemark.h>

typedef enum { kNil, kInteger, kPair, kString, kSymbol, kVector, kClosure, kBuiltin, kFile } Type;

// NULL is the empty list and false. An odd value is an integer, shifted left. Any other points to
// one of the structs below, which all begin with their type.
typedef void* Value;

typedef struct {
  Type type;
  Value car, cdr;
} Pair;

typedef struct {
  Type type;
  char text[];
} String;

typedef enum { kCall, kQuote, kIf, kDefine, kSet, kLambda, kLet, kBegin } Form;

typedef struct {
  Type type;
  Form form;     // What a list that starts with this symbol means.
  Pair* global;  // Its binding, once it is defined.
  char name[];
} Symbol;

typedef struct {
  Type type;
  size_t length;
  Value items[];
} Vector;

typedef struct {
  Type type;
  Value parameters, body;
  size_t length;
  Pair* bindings[];  // Only those that the body mentions, so that the rest can be reclaimed.
} Closure;

typedef struct {
  Type type;
  const char* name;
  size_t arity;
  Value (*run)(Value* arguments);
} Builtin;

typedef struct {
  Type type;
  FILE* stream;
} File;

// values.c
extern tidemark_region* heap;
void start_heap(size_t limit_bytes);
Type type_of(Value value);
void* as(Type type, Value value);
Value integer(intptr_t number);
intptr_t number_of(Value value);
Pair* cons(Value car, Value cdr);
Value car(Value pair);
Value cdr(Value pair);
size_t length_of(Value list);
String* new_string(const char* text);
Symbol* new_symbol(const char* name);
Vector* new_vector(size_t length);
Closure* new_closure(Value parameters, Value body, size_t length);

// symbols.c
void start_symbols(void);
Symbol* intern(const char* name);
size_t count_symbols(void);
void define(Symbol* symbol, Value value);

// files.c
File* open_file(const char* path);
String* read_line(File* file);

// reader.c, printer.c, eval.c and builtins.c
bool read_value(FILE* source, Value* value);
void print(Value value);
void define_forms(void);
Value eval(Value expression, Value scope);
void define_builtins(void);

// errors.c
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char* format, ...);
void* checked(void* result);
void check_depth(void);

#endif  // TIDEMARK_EXAMPLES_LISP_LISP_H_
