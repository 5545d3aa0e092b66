#ifndef TIDEMARK_GC_DOUBT_H_
#define TIDEMARK_GC_DOUBT_H_

namespace tidemark {

// Why a cycle or a scan cannot be trusted, if it cannot. In doubt, nothing is reclaimed or accused.
class [[nodiscard]] Doubt {
 public:
  constexpr Doubt() = default;
  // `why` is a string literal.
  constexpr explicit Doubt(const char* why) : why_(why) {}

  explicit operator bool() const { return why_ != nullptr; }
  const char* why() const { return why_; }

 private:
  const char* why_ = nullptr;
};

inline constexpr Doubt kOutOfMemory("there was no memory for the collector's own records");

}  // namespace tidemark

#endif  // TIDEMARK_GC_DOUBT_H_
