// Turns text into values: integers, symbols, "strings", (lists), 'quotes and ; comments.

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lisp.h"

enum { kMaxTokenBytes = 1024 };

// Skips spaces and comments, and leaves the character that it returns unread.
static int peek(FILE* source) {
  int c = getc(source);
  for (bool in_comment = false; c != EOF; c = getc(source)) {
    in_comment = c == ';' || (in_comment && c != '\n');
    if (!in_comment && !isspace(c)) break;
  }
  return ungetc(c, source);
}

static void read_until(const char* ends, FILE* source, char token[kMaxTokenBytes]) {
  size_t length = 0;
  int c;
  while ((c = getc(source)) != EOF && (c == '\0' || strchr(ends, c) == NULL)) {
    if (length == kMaxTokenBytes - 1) fail("a token is longer than %zu bytes", length);
    token[length++] = (char)c;
  }
  ungetc(c, source);
  token[length] = '\0';
}

static Value read_string(FILE* source) {
  char token[kMaxTokenBytes];
  read_until("\"", source, token);
  if (getc(source) == EOF) fail("a string does not end");
  return new_string(token);
}

static Value read_atom(FILE* source) {
  char token[kMaxTokenBytes], *end;
  read_until(" \t\n\v\f\r()'\";", source, token);
  const long number = strtol(token, &end, 10);
  return end != token && *end == '\0' ? integer(number) : intern(token);
}

static Value read_next(FILE* source);

static Value read_list(FILE* source) {
  Value list = NULL;
  for (Value* end = &list; peek(source) != ')'; end = &((Pair*)*end)->cdr) {
    *end = cons(read_next(source), NULL);
  }
  getc(source);
  return list;
}

static Value read_next(FILE* source) {
  check_depth();
  const int c = peek(source);
  if (c == EOF) fail("the text ends too early");
  if (c == ')') fail("unexpected )");
  if (c != '(' && c != '"' && c != '\'') return read_atom(source);
  getc(source);
  if (c == '(') return read_list(source);
  if (c == '"') return read_string(source);
  return cons(intern("quote"), cons(read_next(source), NULL));
}

bool read_value(FILE* source, Value* value) {
  if (peek(source) == EOF) return false;
  *value = read_next(source);
  return true;
}
