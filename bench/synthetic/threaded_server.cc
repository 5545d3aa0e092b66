// Eight workers parse requests, look them up in a shared cache, and build replies. Entries are
// freed by whichever thread replaces them or holds them last.
#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "bench/support/program.h"
#include "bench/support/random.h"
#include "bench/support/threads.h"

namespace tidemark::bench {
namespace {

struct Entry {
  std::map<std::string, std::string> headers;
  std::string body;
};

struct Shard {
  std::mutex mutex;
  std::unordered_map<size_t, std::shared_ptr<const Entry>> entries;
};

std::shared_ptr<const Entry> MakeEntry(size_t key) {
  Random random(key);
  auto entry = std::make_shared<Entry>();
  for (size_t count = 3 + random.Below(6); count > 0; --count)
    entry->headers["x-request-header-" + std::to_string(count)].assign(random.Size(8, 4), 'h');
  entry->body.assign(random.Size(64, 7), 'b');
  return entry;
}

size_t Reply(const Entry& entry) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : entry.headers)
    lines.push_back(std::string(name).append(": ").append(value));
  std::string reply;
  for (const std::string& line : lines) reply += line;
  reply += entry.body;
  Escape(reply.data());
  return reply.size();
}

uint64_t Run(size_t scale) {
  std::array<Shard, 64> shards;
  std::atomic<uint64_t> checksum = 0;
  RunOnThreads(8, [&](size_t index) {
    Random random(index);
    uint64_t sum = 0;
    for (size_t request = 0; request < 500 * scale; ++request) {
      const size_t key = random.Below(200 * scale);
      std::shared_ptr<const Entry> entry = random.Below(2) == 0 ? MakeEntry(key) : nullptr,
                                   replaced;
      {
        Shard& shard = shards[key % shards.size()];
        const std::lock_guard lock(shard.mutex);
        auto& slot = shard.entries[key];
        if (entry != nullptr) replaced = std::exchange(slot, entry);
        entry = slot;
      }
      sum += Reply(entry != nullptr ? *entry : *MakeEntry(key));
    }
    checksum += sum;
  });
  return checksum;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  namespace bench = tidemark::bench;
  bench::PrintChecksum(
      bench::Run(bench::NumberArgument(argc, argv, "usage: threaded_server SCALE")));
}
