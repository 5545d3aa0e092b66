// usage: api tracked|snapshot|stopped

#include "tests/api/fixture.h"

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  if (count != 2) return 2;
  // Cycles run only when a test asks, or at a limit.
  tidemark::SetUpCollector({.marking = arguments[1], .paced = false});
  const int failed = RUN_ALL_TESTS();
  return failed != 0 || tidemark::LastMarking() != arguments[1] ? 1 : 0;
}
