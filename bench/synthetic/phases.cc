// A service whose table keeps its size in bytes, while the sizes of its entries shift in phases.
// One entry in 64 outlives its phase.
#include <string>
#include <vector>

#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {
namespace {

uint64_t Run(size_t scale) {
  const size_t table_bytes = scale * kMiB / 2;
  Random random(1);
  std::vector<std::string> table, survivors;
  size_t bytes = 0;
  uint64_t checksum = 0;
  for (const size_t smallest : {40, 600, 100, 5000, 250, 20'000, 60, 1500}) {
    for (size_t written = 0; written < 3 * table_bytes;) {
      const size_t size = random.Size(smallest, 2);
      table.emplace_back(size, 'p');
      bytes += size;
      written += size;
      while (bytes > table_bytes) {
        std::swap(table[random.Below(table.size())], table.back());
        bytes -= table.back().size();
        checksum = checksum * 31 + table.back().size();
        if (random.Below(64) == 0) survivors.push_back(std::move(table.back()));
        table.pop_back();
      }
    }
  }
  return checksum;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::PrintChecksum(bench::Run(bench::NumberArgument(argc, argv, "usage: phases SCALE")));
}
