#ifndef TIDEMARK_TESTS_FUZZ_REQUIRE_H_
#define TIDEMARK_TESTS_FUZZ_REQUIRE_H_

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace tidemark {

// libFuzzer saves the input that aborts.
inline void Require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

inline bool HasNoControlCharacters(std::string_view text) {
  return std::none_of(text.begin(), text.end(), [](unsigned char c) { return c < ' '; });
}

}  // namespace tidemark

#endif  // TIDEMARK_TESTS_FUZZ_REQUIRE_H_
