// Counts the pairs of words of two sequences by the number of positions in which they agree. It
// is compiled once for each instruction set.
//
// The words that end at s[i] and at t[i + d] lie on the diagonal d. Along a diagonal, the number of
// agreements gains the newest pair of letters and loses the oldest. Each byte of a vector follows
// one diagonal.
#pragma once

#include <cstdint>

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

constexpr Index kMaxWordLength = 32, kLevelsPerPass = 4;
// The padding is a multiple of the bytes in every target's vector.
constexpr Index kProfilePadding = 64;

// The sequence t, as rows of `size` flags with kProfilePadding zeros on either side. Row b has a 1
// where t has the letter b, and the last of those rows is empty. Row -1 has 255 where a word of t
// ends.
struct Profile {
  const std::uint8_t* flags;
  Index stride, size;
};

struct WordMatchRoutines {
  // Adds to counts[m], for m < kLevelsPerPass and m < most, the number of pairs of words with
  // most - m agreements. The number of diagonals is rounded up to a whole number of vectors.
  void (*count)(const std::uint8_t* bases, Index size, const Profile& profile, Index length,
                Index most, Range diagonals, Index* counts);
};

KC_DECLARE_ROUTINES(WordMatchRoutines);

}  // namespace kc
