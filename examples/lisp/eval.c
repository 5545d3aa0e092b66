// The evaluator. A scope is a list of bindings, and a binding is a pair of a symbol and its value.
// Nothing here tells the collector about a local variable: it finds them on the stack.

#include "lisp.h"

enum { kMaxArity = 3 };

void define_forms(void) {
  static const char* const kNames[] = {
      [kQuote] = "quote",   [kIf] = "if",   [kDefine] = "define", [kSet] = "set!",
      [kLambda] = "lambda", [kLet] = "let", [kBegin] = "begin"};
  for (Form form = kQuote; form <= kBegin; ++form) {
    Symbol* symbol = intern(kNames[form]);
    symbol->form = form;
    define(symbol, symbol);
  }
}

static Pair* binding_of(const Symbol* symbol, Value scope) {
  for (; scope != NULL; scope = cdr(scope)) {
    if (car(car(scope)) == symbol) return car(scope);
  }
  if (symbol->global == NULL) fail("%s is not defined", symbol->name);
  return symbol->global;
}

static Value bind(Value name, Value value, Value scope) {
  return cons(cons(as(kSymbol, name), value), scope);
}

static bool mentions(Value code, Value symbol) {
  check_depth();
  for (; type_of(code) == kPair; code = cdr(code)) {
    if (mentions(car(code), symbol)) return true;
  }
  return code == symbol;
}

static Closure* capture(Value parameters, Value body, Value scope) {
  Value wanted = NULL;  // Outermost first.
  for (; scope != NULL; scope = cdr(scope)) {
    if (mentions(body, car(car(scope)))) wanted = cons(car(scope), wanted);
  }
  Closure* closure = new_closure(parameters, body, length_of(wanted));
  for (size_t i = 0; wanted != NULL; wanted = cdr(wanted)) closure->bindings[i++] = car(wanted);
  return closure;
}

static void check_arity(size_t arity, Value operands) {
  const size_t given = length_of(operands);
  if (given != arity) fail("expected %zu arguments, not %zu", arity, given);
}

static Value scope_of_call(const Closure* closure, Value operands, Value scope) {
  check_arity(length_of(closure->parameters), operands);
  Value inner = NULL;
  for (size_t i = 0; i < closure->length; ++i) inner = cons(closure->bindings[i], inner);
  for (Value names = closure->parameters; names != NULL; names = cdr(names)) {
    inner = bind(car(names), eval(car(operands), scope), inner);
    operands = cdr(operands);
  }
  return inner;
}

// Each binding sees those before it.
static Value scope_of_let(Value bindings, Value scope) {
  for (; bindings != NULL; bindings = cdr(bindings)) {
    scope = bind(car(car(bindings)), eval(car(cdr(car(bindings))), scope), scope);
  }
  return scope;
}

static Value call_builtin(const Builtin* builtin, Value operands, Value scope) {
  check_arity(builtin->arity, operands);
  Value arguments[kMaxArity] = {NULL};
  for (size_t i = 0; operands != NULL; operands = cdr(operands)) {
    arguments[i++] = eval(car(operands), scope);
  }
  return builtin->run(arguments);
}

// (define name value), or (define (name parameter...) body...).
static Value eval_define(Value target, Value rest, Value scope) {
  const bool is_function = type_of(target) == kPair;
  Symbol* name = as(kSymbol, is_function ? car(target) : target);
  define(name, is_function ? capture(cdr(target), rest, scope) : eval(car(rest), scope));
  return name;
}

static Value branch_of(Value operands, Value scope) {
  Value branches = eval(car(operands), scope) != NULL ? cdr(operands) : cdr(cdr(operands));
  return branches != NULL ? car(branches) : NULL;
}

// Evaluates all of a body but its last expression, which it returns.
static Value tail_of(Value body, Value scope) {
  for (; cdr(body) != NULL; body = cdr(body)) eval(car(body), scope);
  return car(body);
}

// An expression in tail position goes round the loop, so a Lisp loop needs no C stack.
Value eval(Value expression, Value scope) {
  check_depth();
  while (type_of(expression) == kPair) {
    Value head = car(expression), operands = cdr(expression);
    switch (type_of(head) == kSymbol ? ((Symbol*)head)->form : kCall) {
      case kQuote:
        return car(operands);
      case kDefine:
        return eval_define(car(operands), cdr(operands), scope);
      case kSet:
        return binding_of(as(kSymbol, car(operands)), scope)->cdr = eval(car(cdr(operands)), scope);
      case kLambda:
        return capture(car(operands), cdr(operands), scope);
      case kIf:
        expression = branch_of(operands, scope);
        break;
      case kBegin:
        expression = tail_of(operands, scope);
        break;
      case kLet:
        scope = scope_of_let(car(operands), scope);
        expression = tail_of(cdr(operands), scope);
        break;
      case kCall: {
        Value function = eval(head, scope);
        if (type_of(function) == kBuiltin) return call_builtin(function, operands, scope);
        const Closure* closure = as(kClosure, function);
        scope = scope_of_call(closure, operands, scope);
        expression = tail_of(closure->body, scope);
      }
    }
  }
  return type_of(expression) == kSymbol ? binding_of(expression, scope)->cdr : expression;
}
