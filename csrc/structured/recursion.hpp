// The subsequence recursion for one string against a bundle of others, one in each lane, as each
// target exports it.
//
// With level 0 all ones, and m(i, j) the two strings' weights where s_i = t_j and otherwise 0:
//     run_l(i, j)   = decay run_l(i, j - 1) + m(i, j) level_{l-1}(i - 1, j - 1)
//     level_l(i, j) = decay level_l(i - 1, j) + run_l(i, j)
//     K             = sum_ij m(i, j) level_{length-1}(i - 1, j - 1)
// This is the kernel over decay^(2 length): an occurrence pays only for its gaps.
#pragma once

#include <cstdint>

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

constexpr Index kBatchStrings = 16;

struct SubsequenceState {
  Index length;
  double decay;
  const double* letters;  // span x kBundle, padded with -1
  Index max_text_length;
  const double* weights;  // kBundle
  double* levels;  // (length - 1) x span x kBundle, at first zero; entry j holds column j - 1
  double* sums;    // kBundle, at first zero
};

struct RecursionRoutines {
  // Takes in the next letters of the one string.
  void (*advance)(const SubsequenceState& state, const std::uint32_t* letters, Index count);
};

KC_DECLARE_ROUTINES(RecursionRoutines);

}  // namespace kc
