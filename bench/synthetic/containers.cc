// Fills, copies and drops standard containers: small nodes, strings and growing vectors.
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "bench/support/program.h"
#include "bench/support/random.h"

namespace tidemark::bench {
namespace {

constexpr size_t kKeys = 3000;
constexpr size_t kTablesKept = 16;

struct Tables {
  std::map<size_t, std::string> names;
  std::unordered_map<std::string, std::vector<size_t>> postings;
  std::list<std::string> recent;
};

Tables Fill(Random& random) {
  Tables tables;
  for (size_t i = 0; i < 3 * kKeys; ++i) {
    const size_t key = random.Below(kKeys);
    tables.names[key] = std::string(random.Size(8, 5), 'n');
    tables.names.erase(random.Below(kKeys));
    tables.postings["a/long/enough/path/" + std::to_string(key / 2)].push_back(i);
    tables.recent.emplace_back(random.Size(8, 4), 'r');
    if (tables.recent.size() > kKeys) tables.recent.pop_front();
  }
  return tables;
}

uint64_t Run(size_t scale) {
  Random random(1);
  std::vector<Tables> kept(kTablesKept);
  uint64_t checksum = 0;
  for (size_t round = 0; round < scale; ++round) {
    const Tables tables = Fill(random);
    Tables& replaced = kept[random.Below(kept.size())];
    for (const auto& [key, name] : replaced.names) checksum = checksum * 31 + key + name.size();
    replaced = Tables(tables);
    checksum += replaced.postings.size();
  }
  return checksum;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::PrintChecksum(bench::Run(bench::NumberArgument(argc, argv, "usage: containers SCALE")));
}
