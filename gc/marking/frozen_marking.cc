#include "gc/marking/frozen_marking.h"

#include <csignal>
#include <cstdlib>

namespace tidemark {

namespace {

// Sends each live map that has changed, after its address, which is the same on both sides.
void SendLiveMaps(ManagedHeap& heap, Cycle cycle, WordMap<size_t>& sent_counts, Channel& channel) {
  heap.ForEachShard([&](Shard& shard) {
    shard.arena().ForEachPage([&](const Page& page) {
      const auto* live_map = static_cast<const LiveMap*>(page.extension);
      const size_t count = live_map != nullptr ? live_map->live_blocks(cycle) : 0;
      if (count == 0) return;
      size_t* sent = sent_counts.FindOrAdd(AddressOf(live_map));
      if (sent != nullptr && std::exchange(*sent, count) == count) return;
      channel.Send(live_map);
      channel.Send(*live_map);
    });
  });
  channel.Send(nullptr);
}

}  // namespace

Doubt MarkFromAllRoots(Process& process, Marking& marking, IndirectMarking& indirect,
                       Verifier* verifier, size_t most_bytes) {
  if (Doubt doubt = process.roots.ListRanges(Roots::Purpose::kCycle)) return doubt;
  Marker& marker = marking.first_marker();
  marker.AddRegisters(process.world.registers());
  size_t root_bytes = 0;
  for (const RootRange& root : process.roots.ranges()) {
    process.roots.ForEachUsed(root, [&](Range used) {
      if ((root_bytes += used.size()) <= most_bytes) marker.AddRoots(used);
    });
  }
  const auto is_too_much = [&] {
    return root_bytes + marking.heap().MarkedBytes(marking.cycle()) > most_bytes;
  };
  while (most_bytes != SIZE_MAX &&
         (is_too_much() || !marking.Drain(1, os::Now() + 100 * kMicrosecond))) {
    if (!is_too_much()) continue;
    marking.Cancel(Doubt::kNotConverging);
    return marking.doubt();
  }
  marking.Drain(WorkerPool::kMaxWorkers);
  indirect.Finish(marking);
  if (!marking.doubt() && verifier != nullptr)
    verifier->Check(marking.cycle(), nullptr, indirect.named());
  return marking.doubt();
}

Doubt SnapshotMarking::Mark(Cycle cycle, absl::FunctionRef<void()> in_stop) {
  const Doubt doubt =
      snapshot_.Take(in_stop, [&](Channel& channel) { RunInSnapshot(cycle, channel); });
  return doubt ? doubt : ReceiveLiveMaps();
}

Doubt SnapshotMarking::MarkFrom(const Vector<uintptr_t>& blocks) {
  snapshot_.channel().Send(blocks);
  return ReceiveLiveMaps();
}

void SnapshotMarking::End(Doubt doubt) {
  // The verifier has aborted the snapshot, after printing what it found.
  if (doubt && verifier_ != nullptr && snapshot_.Reap() == SIGABRT) os::Abort();
  snapshot_.Kill();
}

void SnapshotMarking::RunInSnapshot(Cycle cycle, Channel& channel) {
  // While the snapshot shares free memory, the host's writes to it split huge pages and copy them.
  heap_.pages().space.Purge(kMaxBlock);
  workers_.RestartInSnapshot(process_.world.CoresForCycles());
  Marking marking(heap_, process_.malloc_heap, process_.proc, workers_);
  WordMap<size_t> sent_counts(heap_.metadata());
  Vector<uintptr_t> more_blocks(heap_.metadata());

  Doubt doubt = marking.Begin(cycle, nullptr, nullptr);
  if (!doubt) doubt = MarkFromAllRoots(process_, marking, indirect_, verifier_);
  const size_t weakly_kept_bytes = doubt ? 0 : indirect_.KeepRevivable(marking);
  if (!doubt) doubt = marking.doubt();
  while (channel.Send(doubt) && !doubt) {
    channel.Send(weakly_kept_bytes);
    SendLiveMaps(heap_, cycle, sent_counts, channel);
    if (!channel.Receive(more_blocks)) return;
    marking.first_marker().AddRegisters(more_blocks);
    indirect_.Drain(marking);
    doubt = marking.doubt();
  }
}

Doubt SnapshotMarking::ReceiveLiveMaps() {
  if (Doubt doubt = snapshot_.AwaitDoubt()) return doubt;
  Channel& channel = snapshot_.channel();
  channel.Receive(weakly_kept_bytes_);
  LiveMap* live_map = nullptr;
  while (channel.Receive(live_map) && live_map != nullptr) channel.Receive(*live_map);
  return snapshot_.Failure();
}

}  // namespace tidemark
