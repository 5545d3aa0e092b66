#ifndef TIDEMARK_PROFILER_STACKS_SITES_H_
#define TIDEMARK_PROFILER_STACKS_SITES_H_

#include <array>
#include <bit>
#include <span>

#include "base/allocator_function.h"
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

// Up to eight consecutive frames of a stack. A program with a million different stacks has far
// fewer different pieces, so stacks are stored as lists of pieces.
struct Piece {
  static constexpr size_t kFrames = 8;
  enum End : uint8_t {
    kLost,   // The caller of the last frame could not be found.
    kWhole,  // The thread or fiber starts here.
    kContinues,
  };

  // Without a call of memcmp.
  bool operator==(const Piece& other) const {
    uint32_t difference = 0;
    for (size_t i = 0; i < kFrames; ++i) difference |= frames[i] ^ other.frames[i];
    return difference == 0 && depth == other.depth && end == other.end &&
           allocator == other.allocator;
  }
  uint64_t Hash() const {
    const auto words = std::bit_cast<std::array<uint64_t, kFrames / 2>>(frames);
    return MixBits(MixBits(words[0] + end) + words[1] +
                   3 * MixBits(MixBits(words[2] + static_cast<uint8_t>(allocator)) + words[3]));
  }

  std::array<uint32_t, kFrames> frames{};  // Their ids, innermost first.
  uint8_t depth = 0;
  End end = kLost;
  Allocator allocator = Allocator::kUnknown;  // Only the innermost piece has one.
};

// When a block was allocated, as its trailer records it.
struct Stamp {
  static constexpr int kBits = 5;

  // The number of forks that led to the process, modulo 8.
  unsigned generation() const { return bits >> 2; }
  // From 1 to 3 in turn while a survey runs beside the host, and otherwise zero.
  unsigned survey() const { return bits & 3; }

  uint8_t bits = 0;
};

// All allocation stacks. Reading and Find need no lock; the caller must serialise additions.
class Sites {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  struct Stack {
    std::span<const uint32_t> frames;  // Ids from AddFrame, innermost first.
    Piece::End end;
    Allocator allocator;

    uint64_t Hash() const;
    Stack Innermost() const {
      return frames.size() <= Piece::kFrames
                 ? *this
                 : Stack{frames.first(Piece::kFrames), Piece::kContinues, allocator};
    }
  };

  explicit Sites(MetadataArena& metadata)
      : frames_(metadata),
        pieces_(metadata),
        sites_(metadata),
        hiding_(metadata.NewArray<Relaxed<uint64_t>>(BitAt(kSiteBits) / kWordBits)),
        used_(metadata.NewArray<Relaxed<uint64_t>>(BitAt(kSiteBits) / kWordBits)) {
    if (hiding_ == nullptr || used_ == nullptr) return;
    Add({{}, Piece::kLost, Allocator::kUnknown});
    Add({{}, Piece::kWhole, Allocator::kUnknown});
  }

  // These three return kAbsent if they fail.
  uint32_t AddFrame(Frame frame) { return frames_.FindOrAdd(frame); }
  SiteId Find(Stack stack) const { return sites_.Find({stack.Hash()}); }
  SiteId Add(Stack stack);

  // False if memory was exhausted from the start.
  bool is_usable() const { return size() > kIgnoredSite; }
  uint32_t size() const { return sites_.size(); }
  // The rest of the room should be kept for short stacks, of which there are far fewer.
  bool is_crowded() const { return std::max(size(), pieces_.size()) > BitAt(kSiteBits) / 8 * 7; }
  const Piece& piece(PieceId id) const { return pieces_[id]; }
  Frame frame(uint32_t id) const { return frames_[id]; }

  // Innermost first.
  template <typename Visit>
  void ForEachPiece(SiteId id, Visit visit) const {
    const Link& link = sites_[id];
    if (link.inner != kUnknownSite) ForEachPiece(link.inner, visit);
    for (const PieceId each : link.pieces()) {
      if (each != kEmptyPiece) visit(each);
    }
  }
  template <typename Visit>
  void ForEachFrame(SiteId id, Visit visit) const {
    ForEachPiece(id, [&](PieceId each) {
      for (size_t i = 0; i < piece(each).depth; ++i) visit(frame(piece(each).frames[i]));
    });
  }
  // kContinues means that the stack was cut.
  Piece::End EndOf(SiteId id) const {
    Piece::End end = Piece::kLost;
    ForEachPiece(id, [&](PieceId each) { end = piece(each).end; });
    return end;
  }

  // The host has freed a block of this site that a scan had found lost.
  void NoteHiddenPointer(SiteId id) {
    if (hiding_[id / kWordBits].TrySetBit(id % kWordBits)) hiding_sites_.add(1);
  }
  bool HidesPointers(SiteId id) const { return (hiding_[id / kWordBits].get() & BitAt(id)) != 0; }
  size_t hiding_sites() const { return hiding_sites_.get(); }

  // TakeUse says whether NoteUse has been called for the site since it was last asked.
  void NoteUse(SiteId id) { used_[id / kWordBits].TrySetBit(id % kWordBits); }
  bool TakeUse(SiteId id) { return (used_[id / kWordBits].ClearBits(BitAt(id)) & BitAt(id)) != 0; }

  // Some block has been given kIgnoredSite.
  void NoteIgnored() { any_ignored_.set(true); }
  bool any_ignored() const { return any_ignored_.get(); }

  Stamp stamp() const { return stamp_.get(); }
  void NoteFork() { SetStamp(stamp().generation() + 1, 0); }
  void NoteSurvey(bool running) {
    SetStamp(stamp().generation(), running ? 1 + surveys_++ % 3 : 0);
  }

 private:
  static constexpr PieceId kEmptyPiece = 0;

  // Up to four pieces, which is enough for the default depth. A deeper site continues an `inner`
  // one.
  // It is known by a hash of its whole stack, so that finding it needs no look at its pieces. With
  // 64 bits, two of two million stacks are the same for one process in ten million.
  struct Link {
    static constexpr size_t kPieces = 4;

    bool operator==(const Link& other) const { return hash == other.hash; }
    uint64_t Hash() const { return hash; }
    std::array<PieceId, kPieces> pieces() const {
      return {static_cast<PieceId>(first), static_cast<PieceId>(second),
              static_cast<PieceId>(third), fourth};
    }

    uint64_t hash;
    uint64_t first : kSiteBits = 0, second : kSiteBits = 0, third : kSiteBits = 0;
    PieceId fourth = 0;
    SiteId inner = 0;
  };

  void SetStamp(unsigned generation, unsigned survey) {
    stamp_.set({static_cast<uint8_t>(generation % 8 << 2 | survey)});
  }

  InternTable<Frame, kSiteBits> frames_;
  InternTable<Piece, kSiteBits> pieces_;
  InternTable<Link, kSiteBits> sites_;
  Relaxed<uint64_t>* const hiding_;
  Relaxed<uint64_t>* const used_;
  Relaxed<size_t> hiding_sites_;
  Relaxed<bool> any_ignored_;
  Relaxed<Stamp> stamp_;
  unsigned surveys_ = 0;
};

}  // namespace tidemark

#endif  // TIDEMARK_PROFILER_STACKS_SITES_H_
