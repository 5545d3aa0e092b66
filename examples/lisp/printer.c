// Writes values to standard output.

#include <inttypes.h>

#include "lisp.h"

static void print_list(Value list) {
  putchar('(');
  for (; type_of(list) == kPair; list = cdr(list)) {
    print(car(list));
    if (cdr(list) != NULL) fputs(type_of(cdr(list)) == kPair ? " " : " . ", stdout);
  }
  if (list != NULL) print(list);
  putchar(')');
}

static void print_vector(const Vector* vector) {
  fputs("#(", stdout);
  for (size_t i = 0; i < vector->length; ++i) {
    if (i != 0) putchar(' ');
    print(vector->items[i]);
  }
  putchar(')');
}

void print(Value value) {
  check_depth();
  switch (type_of(value)) {
    case kNil:
    case kPair:
      print_list(value);
      break;
    case kInteger:
      printf("%" PRIdPTR, number_of(value));
      break;
    case kString:
      fputs(((String*)value)->text, stdout);
      break;
    case kSymbol:
      fputs(((Symbol*)value)->name, stdout);
      break;
    case kVector:
      print_vector(value);
      break;
    case kClosure:
    case kBuiltin:
      fputs("#<function>", stdout);
      break;
    case kFile:
      fputs("#<file>", stdout);
      break;
  }
}
