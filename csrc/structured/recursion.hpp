// The dynamic programme of the gap-weighted subsequence kernel. It compares one string s with a
// batch of strings t, one in each SIMD lane, and is compiled once for each instruction set.
//
// Let m(i, j) be the product of the two strings' weights if s_i = t_j, and 0 otherwise. With
// level_0 = 1 everywhere,
//
//     run_l(i, j)   = decay run_l(i, j - 1) + m(i, j) level_{l-1}(i - 1, j - 1)
//     level_l(i, j) = decay level_l(i - 1, j) + run_l(i, j)
//     K             = sum_ij m(i, j) level_{length-1}(i - 1, j - 1)
//
// Here level_l and run_l correspond to the K'_l and K''_l of the usual formulation. The result is
// the usual kernel divided by decay^(2 length), so that an occurrence is penalised only for its
// gaps.
#pragma once

#include <cstdint>

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

constexpr Index kBatchStrings = 16;

struct SubsequenceState {
  // The length of the subsequences.
  Index length;
  double decay;
  const double* letters;  // max_text_length x kBatchStrings, padded with -1
  Index max_text_length;
  const double* weights;  // one for each string of the batch
  // The current row of each level: (length - 1) x max_text_length x kBatchStrings values, initially
  // zero. Entry j holds column j - 1.
  double* levels;
  double* sums;  // one kernel value for each string, initially zero
};

struct RecursionRoutines {
  // Advances the recursion by the next `count` letters of s.
  void (*advance)(const SubsequenceState& state, const std::uint32_t* letters, Index count);
};

KC_DECLARE_ROUTINES(RecursionRoutines);

}  // namespace kc
