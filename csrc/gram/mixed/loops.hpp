// The vectorised loops of the mixed engine, which are compiled once for each instruction set.
//
// A packed sample has its coordinates, and then a pair for each category: the code, and what that
// level adds to a distance. Rows lie one after another. Columns form panels of kMixedPanelColumns
// samples, in which each of those values has one run.
#pragma once

#include "gram/formula.hpp"
#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

constexpr Index kMixedPanelColumns = 48;

template <class T>
struct MixedBlock {
  Metric metric;
  Index features, categories;
  const T *rows, *panels;
  Index row_count, column_count;
};

template <class T>
struct MixedRoutines {
  // Writes the metric's sum for row i and column j to out[i * stride + j].
  void (*sums)(const MixedBlock<T>&, T* out, Index stride);
  // Writes out[i * (features + categories) + k] = sum_j S[i * stride + j] t_k(i, j). For a
  // coordinate, t_k is the difference, or its sign in the Manhattan metric. For a category it is 1
  // where the codes differ. The rows of S must be padded with zeros to whole panels.
  void (*weighted_differences)(const MixedBlock<T>&, const T* S, Index stride, double* out);
};

KC_DECLARE_ROUTINES(MixedRoutines<float>);
KC_DECLARE_ROUTINES(MixedRoutines<double>);

}  // namespace kc
