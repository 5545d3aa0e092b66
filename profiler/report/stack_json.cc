#include "profiler/report/stack_json.h"

namespace tidemark {

void WriteFrame(JsonWriter& json, std::string_view key, Frame frame) {
  json.Array(key, [&] {
    json.Number("", frame.module == Frame::kNoModule ? -1 : static_cast<int>(frame.module));
    json.Address("", frame.address);
  });
}

void StackWriter::WriteSite(SiteId id, const Ledger::OfSite& site, int64_t started_at) {
  constexpr uint64_t kCut = 1, kHidesPointers = 2;
  const Sites& sites = stacks_.sites();
  const bool hides = sites.HidesPointers(id);
  const Tally leaked = hides ? Tally{} : site.leaked;
  Tally inherited = hides ? Tally{} : site.inherited_leaked;
  inherited.Add(site.inherited_reclaimed);
  const auto milliseconds = [&](int64_t time) {
    return static_cast<uint64_t>(std::max<int64_t>(0, time - started_at) / kMillisecond);
  };

  json_.Array("", [&] {
    json_.Number("", id);
    uint64_t allocator = 0;
    json_.Array("", [&] {
      sites.ForEachPiece(id, [&](PieceId piece) {
        allocator |= static_cast<uint64_t>(sites.piece(piece).allocator);
        json_.Number("", NumberOf(pieces_, piece));
      });
    });
    const uint64_t flags =
        (sites.EndOf(id) == Piece::kContinues ? kCut : 0) | (hides ? kHidesPointers : 0);
    for (const uint64_t number :
         {allocator, flags, leaked.blocks, leaked.bytes, site.reclaimed.blocks,
          site.reclaimed.bytes, inherited.blocks, inherited.bytes, milliseconds(site.first_seen_at),
          milliseconds(site.last_seen_at), site.first_seen_bytes, uint64_t{site.times_grown}}) {
      json_.Number("", number);
    }
  });
}

bool StackWriter::WriteTables() {
  const Sites& sites = stacks_.sites();
  json_.Number("max_frames", stacks_.max_frames());
  json_.Array("pieces", [&] {
    for (const Numbering::Entry& used : pieces_) {
      const Piece& piece = sites.piece(used.id);
      json_.Array("", [&] {
        for (size_t i = 0; i < piece.depth; ++i)
          json_.Number("", NumberOf(frames_, piece.frames[i]));
      });
    }
  });
  json_.Array("frames", [&] {
    for (const Numbering::Entry& used : frames_) WriteFrame(json_, "", sites.frame(used.id));
  });
  WriteModules();
  return !pieces_.lost_elements() && !frames_.lost_elements();
}

void StackWriter::WriteModules() {
  const Modules& modules = stacks_.modules();
  json_.Array("modules", [&] {
    for (size_t i = 0; i < modules.size(); ++i) {
      const Module& module = modules[i];
      Text<128> build_id;
      for (size_t at = 0; at < 2 * module.build_id_bytes; ++at) {
        build_id.Append("0123456789abcdef"[module.build_id[at / 2] >> (at % 2 == 0 ? 4 : 0) & 15]);
      }
      json_.Object("", [&] {
        json_.String("path", module.path);
        json_.String("build_id", build_id.view());
        json_.Number("size", module.size);
        json_.Number("mtime", std::max<int64_t>(module.modified_at, 0));
      });
    }
  });
}

}  // namespace tidemark
