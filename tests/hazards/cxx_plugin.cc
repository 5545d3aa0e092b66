// The C++ side of the scenarios. Each check returns whether all went as the standard says.

#include <cstddef>
#include <new>

namespace {

constexpr std::align_val_t kAligned{4096};
volatile size_t too_much = size_t{1} << 60;
void* volatile result;
int handler_calls;
int destructions;

void GiveUpOnSecondCall() {
  if (++handler_calls == 2) std::set_new_handler(nullptr);
}

template <typename New>
bool HandlesThenFails(bool throws, New allocate) {
  handler_calls = 0;
  std::set_new_handler(GiveUpOnSecondCall);
  try {
    result = allocate();
  } catch (const std::bad_alloc&) {
    return throws && handler_calls == 2;
  }
  return !throws && result == nullptr && handler_calls == 2;
}

struct Owner {
  ~Owner() {
    delete[] block;
    ++destructions;
  }
  char* volatile block = new char[100];
};

[[gnu::noinline]] void ThrowFrom(int depth) {
  const Owner owner;
  if (depth == 1) throw 42;
  if (depth > 1) ThrowFrom(depth - 1);
}

}  // namespace

extern "C" bool NewRunsHandlerThenFails() {
  using std::nothrow;
  return HandlesThenFails(true, [] { return operator new(too_much); }) &&
         HandlesThenFails(true, [] { return operator new[](too_much); }) &&
         HandlesThenFails(true, [] { return operator new(too_much, kAligned); }) &&
         HandlesThenFails(true, [] { return operator new[](too_much, kAligned); }) &&
         HandlesThenFails(false, [] { return operator new(too_much, nothrow); }) &&
         HandlesThenFails(false, [] { return operator new[](too_much, nothrow); }) &&
         HandlesThenFails(false, [] { return operator new(too_much, kAligned, nothrow); }) &&
         HandlesThenFails(false, [] { return operator new[](too_much, kAligned, nothrow); });
}

// For a process with room for one such block and not for two.
extern "C" bool NewSucceedsOnceHandlerMakesRoom() {
  constexpr size_t kBytes = size_t{300} << 20;
  result = operator new(kBytes);
  std::set_new_handler([] {
    operator delete(result);
    std::set_new_handler(nullptr);
  });
  result = operator new(kBytes);
  operator delete(result);
  result = nullptr;
  return std::get_new_handler() == nullptr;
}

extern "C" bool ThrowRunsDestructors() {
  destructions = 0;
  try {
    ThrowFrom(10);
  } catch (int thrown) {
    return thrown == 42 && destructions == 10;
  }
  return false;
}
