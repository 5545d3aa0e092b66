// Allocates in the ways that the command must name. Each size marks one site, and the tests find
// its line by the comment.
#include <cstdlib>
#include <cstring>
#include <vector>

#define NOINLINE __attribute__((noinline))

namespace shop {

void* volatile sink;
void* volatile shelves[4];

// The tests name roots by these offsets.
struct Owner {
  void* owner;  // 0
};
struct Network {
  long port;                   // 8
  std::vector<char> sessions;  // 16, 24 and 32
  void* spare;                 // 40
};
struct State : Owner {
  Network net;
  void* slots[4];  // 48 to 72
} state;

NOINLINE void* Obtain(size_t size) {
  void* block = std::malloc(size);  // In the wrapper.
  if (block == nullptr) std::abort();
  return block;
}

NOINLINE char* xstrdup(const char* text) {
  char* copy = strdup(text);
  if (copy == nullptr) std::abort();
  return copy;
}

__attribute__((always_inline)) inline void AddLabel() {
  sink = Obtain(7001);  // 7001
}

template <typename Item>
struct Cart {
  NOINLINE void Fill(Item) const {
    AddLabel();  // Inlined here.
  }
};

NOINLINE void CopyName() {
  static char name[7002];
  std::memset(name, 'x', sizeof name - 1);
  sink = xstrdup(name);  // 7002
}

static NOINLINE void GrowList() {
  std::vector<char> list(7003);  // 7003
  sink = list.data();
}

NOINLINE void LoseAfterStrdup() {
  sink = std::malloc(7004);  // 7004
}

NOINLINE void LoseTwice() {
  // clang-format off
  sink = std::malloc(7005); sink = std::malloc(7006);  // 7005
  // clang-format on
}

extern "C" NOINLINE char* palloc0(size_t size) {
  char* block = static_cast<char*>(std::malloc(size));
  if (block == nullptr) std::abort();
  return block;
}

NOINLINE void MakeNode() { sink = palloc0(7007); }

NOINLINE void Prepare() {
  MakeNode();
  sink = nullptr;
}

}  // namespace shop

int main() {
  shop::Cart<long>().Fill(1);
  shop::CopyName();
  shop::GrowList();
  shop::LoseAfterStrdup();
  shop::LoseTwice();
  shop::Prepare();
  shop::shelves[1] = shop::sink;
}
