#include "structured/word_matches.hpp"

#include "simd/vector.hpp"

namespace kc {
namespace {

using Bytes = Vector<std::uint8_t>;
using Words = Vector<std::uint64_t>;
// A byte can count this many steps.
constexpr Index kStepsPerRun = 255;

// Adds the eight bytes of each word.
KC_INLINE Words sum_bytes(Bytes bytes) {
  Words sums = (Words)bytes;
  sums = (sums & 0x00ff00ff00ff00ff) + (sums >> 8 & 0x00ff00ff00ff00ff);
  sums += sums >> 16;
  return (sums + (sums >> 32)) & 0xffff;
}

void count(const std::uint8_t* bases, Index size, const Profile& profile, Index length, Index most,
           Range diagonals, Index* counts) {
  const Index stride = profile.stride;
  Bytes wanted[kLevelsPerPass];
  Words totals[kLevelsPerPass] = {};
  for (int m = 0; m < kLevelsPerPass; ++m) wanted[m] = splat<std::uint8_t>(most - m);
  for (Index d = diagonals.begin; d < diagonals.end; d += kVectorBytes) {
    // Outside these positions of s, every lane is beyond an end of t.
    const Index begin = -scalar_min<Index>(0, d + kVectorBytes - 1);
    const Index end = scalar_min(size, profile.size - d);
    const auto flags = [=](Index row, Index i) KC_INLINE_LAMBDA {
      return load(profile.flags + (row * stride + d + i));
    };
    Bytes agreements = {};
    for (Index i = begin; i < scalar_min(end, begin + length - 1); ++i)
      agreements += flags(bases[i], i);
    for (Index first = begin + length - 1; first < end; first += kStepsPerRun) {
      Bytes found[kLevelsPerPass] = {};
      for (Index i = first, last = scalar_min(end, first + kStepsPerRun); i < last; ++i) {
        agreements += flags(bases[i], i);
        const Bytes of_words = agreements & flags(-1, i);
        KC_UNROLL for (int m = 0; m < kLevelsPerPass; ++m) {
          found[m] -= (Bytes)(of_words == wanted[m]);
        }
        agreements -= flags(bases[i - length + 1], i - length + 1);
      }
      KC_UNROLL for (int m = 0; m < kLevelsPerPass; ++m) totals[m] += sum_bytes(found[m]);
    }
  }
  for (int m = 0; m < kLevelsPerPass; ++m) counts[m] += reduce_sum(totals[m]);
}

}  // namespace

KC_DEFINE_ROUTINES(WordMatchRoutines, {count})

}  // namespace kc
