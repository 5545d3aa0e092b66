#include "profiler/stacks/sites.h"

#include <algorithm>
#include <cstring>

namespace tidemark {

uint64_t Sites::Stack::Hash() const {
  uint64_t hash = MixBits(1 + end + 4 * static_cast<uint64_t>(allocator) + 32 * frames.size());
  size_t done = 0;
  for (; done + 2 <= frames.size(); done += 2)
    hash = MixBits(hash ^ (frames[done] | uint64_t{frames[done + 1]} << 32));
  return MixBits(done < frames.size() ? hash ^ frames[done] : hash);
}

SiteId Sites::Add(Stack stack) {
  SiteId site = kUnknownSite;
  size_t done = 0;
  do {
    // All four are fetched from memory at once.
    std::array<Piece, Link::kPieces> pieces;
    size_t count = 0;
    do {
      Piece& piece = pieces[count++];
      piece.depth = std::min(Piece::kFrames, stack.frames.size() - done);
      std::copy_n(stack.frames.data() + done, piece.depth, piece.frames.begin());
      if (done == 0) piece.allocator = stack.allocator;
      done += piece.depth;
      piece.end = done == stack.frames.size() ? stack.end : Piece::kContinues;
      pieces_.Prefetch(piece);
    } while (count < pieces.size() && done < stack.frames.size());

    std::array<PieceId, Link::kPieces> ids{};
    for (size_t i = 0; i < count; ++i) {
      if ((ids[i] = pieces_.FindOrAdd(pieces[i])) == kAbsent) return kAbsent;
    }
    const Stack so_far{stack.frames.first(done), pieces[count - 1].end, stack.allocator};
    site = sites_.FindOrAdd({so_far.Hash(), ids[0], ids[1], ids[2], ids[3], site});
  } while (site != kAbsent && done < stack.frames.size());
  return site;
}

}  // namespace tidemark
