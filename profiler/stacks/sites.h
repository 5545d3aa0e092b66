#ifndef TIDEMARK_PROFILER_STACKS_SITES_H_
#define TIDEMARK_PROFILER_STACKS_SITES_H_

#include <array>
#include <span>

#include "base/bits.h"
#include "base/relaxed.h"
#include "profiler/stacks/intern_table.h"
#include "profiler/stacks/modules.h"

namespace tidemark {

using SiteId = uint32_t;
using PieceId = uint32_t;
inline constexpr int kSiteBits = 21;
inline constexpr SiteId kUnknownSite = 0;
// For blocks that the host has asked us not to report. They count as roots.
inline constexpr SiteId kIgnoredSite = 1;

// The function that the host called. Report files use these numbers.
enum class Allocator : uint8_t { kUnknown, kMalloc, kCalloc, kRealloc, kAligned, kNew, kNewArray };

// Up to eight consecutive frames of a stack. A program with a million different stacks has far
// fewer different pieces, so stacks are stored and recognised piece by piece.
struct Piece {
  static constexpr size_t kFrames = 8;
  enum End : uint8_t {
    kLost,   // The caller of the last frame could not be found.
    kWhole,  // The thread or fiber starts here.
    kContinues,
  };

  bool operator==(const Piece&) const = default;
  uint64_t Hash() const {
    uint64_t hash = end + 4 * static_cast<uint64_t>(allocator);
    for (const uint32_t frame : frames) hash = MixBits(hash + frame + 1);
    return hash;
  }

  std::array<uint32_t, kFrames> frames{};  // Their ids, innermost first.
  uint8_t depth = 0;
  End end = kLost;
  Allocator allocator = Allocator::kUnknown;  // Only the innermost piece has one.
};

// All allocation stacks. A site is a shorter site and one more piece, so that sites which differ
// only in their outer frames share the rest. Reading needs no lock; the caller must serialise
// additions.
class Sites {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;
  static constexpr PieceId kEmptyPiece = 0;

  explicit Sites(MetadataArena& metadata)
      : frames_(metadata),
        pieces_(metadata),
        sites_(metadata),
        hiding_(metadata.NewArray<Relaxed<uint64_t>>(BitAt(kSiteBits) / kWordBits)) {
    if (hiding_ == nullptr) return;
    Add(kUnknownSite, AddPiece({}, Piece::kLost, Allocator::kUnknown));
    Add(kUnknownSite, AddPiece({}, Piece::kWhole, Allocator::kUnknown));
  }

  // kEmptyPiece if a table is full.
  PieceId AddPiece(std::span<const Frame> frames, Piece::End end, Allocator allocator) {
    Piece piece{{}, static_cast<uint8_t>(frames.size()), end, allocator};
    for (size_t i = 0; i < frames.size(); ++i) {
      if ((piece.frames[i] = frames_.FindOrAdd(frames[i])) == kAbsent) return kEmptyPiece;
    }
    const PieceId id = pieces_.FindOrAdd(piece);
    return id != kAbsent ? id : kEmptyPiece;
  }
  // `inner` is kUnknownSite for the innermost piece. These return kAbsent if they fail.
  [[gnu::always_inline]] SiteId Find(SiteId inner, PieceId piece) const {
    return sites_.Find({inner, piece});
  }
  SiteId Add(SiteId inner, PieceId piece) { return sites_.FindOrAdd({inner, piece}); }

  // False if memory was exhausted from the start.
  bool is_usable() const { return size() > kIgnoredSite; }
  uint32_t size() const { return sites_.size(); }
  bool is_full() const { return size() == decltype(sites_)::kCapacity; }
  uint32_t piece_count() const { return pieces_.size(); }
  uint32_t frame_count() const { return frames_.size(); }
  const Piece& piece(PieceId id) const { return pieces_[id]; }
  Frame frame(uint32_t id) const { return frames_[id]; }

  // Innermost first.
  template <typename Visit>
  void ForEachPiece(SiteId id, Visit visit) const {
    if (id == kUnknownSite) return;
    ForEachPiece(sites_[id].inner, visit);
    visit(sites_[id].piece);
  }
  template <typename Visit>
  void ForEachFrame(SiteId id, Visit visit) const {
    ForEachPiece(id, [&](PieceId each) {
      for (size_t i = 0; i < piece(each).depth; ++i) visit(frame(piece(each).frames[i]));
    });
  }
  // kContinues means that the stack was cut.
  Piece::End EndOf(SiteId id) const { return piece(sites_[id].piece).end; }

  // The host has freed a block of this site that a scan had found lost.
  void NoteHiddenPointer(SiteId id) {
    if (hiding_[id / kWordBits].TrySetBit(id % kWordBits)) hiding_sites_.add(1);
  }
  bool HidesPointers(SiteId id) const { return (hiding_[id / kWordBits].get() & BitAt(id)) != 0; }
  size_t hiding_sites() const { return hiding_sites_.get(); }

  // Some block has been given kIgnoredSite.
  void NoteIgnored() { any_ignored_.set(true); }
  bool any_ignored() const { return any_ignored_.get(); }

  // The number of forks that led to this process. Trailers record it, to tell inherited blocks.
  uint32_t generation() const { return generation_; }
  void NoteFork() { ++generation_; }

 private:
  struct Link {
    bool operator==(const Link&) const = default;
    uint64_t Hash() const { return MixBits(uint64_t{inner} << 32 | piece); }
    SiteId inner;
    PieceId piece;
  };

  InternTable<Frame, kSiteBits> frames_;
  InternTable<Piece, kSiteBits> pieces_;
  InternTable<Link, kSiteBits> sites_;
  Relaxed<uint64_t>* const hiding_;
  Relaxed<size_t> hiding_sites_;
  Relaxed<bool> any_ignored_;
  uint32_t generation_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_SITES_H_
