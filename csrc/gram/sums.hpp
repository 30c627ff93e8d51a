// Reductions of kernel values that are already in memory, as each target exports them.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// Weighted rows are added in three levels: the rows of one tile; then the tiles of a run of this
// many rows, still in the tiles' precision; then the runs, in double precision. Every path keeps
// that order, so a cached row gives the same bits as a fresh one.
constexpr Index kSumRun = 96;
// So a term is rounded at most this often on any target, counting the rounding of its weight.
constexpr int kMaxSumRoundings = 22;

// A block times several vectors, and its transpose times others. Each vector's values follow the
// last one's at `step`. The block and the column sums are padded with zeros to multiples of 16
// columns.
template <class T>
struct TwoSidedProduct {
  const T* block;
  Index height, stride, vectors;
  const T* row_weights;
  double* row_sums;  // += block column_weights
  Index row_vector_stride;
  const T* column_weights;
  T* column_sums;  // += row_weights block; both have the step `stride`
  // For a block that is part of a larger matrix: its columns, and the step between its rows.
  Index width = stride, block_stride = stride;
};

// Terms [first, first + count) of some list, which all add to one output.
struct TermRun {
  Index output, first, count;
};

template <class T>
struct SumRoutines {
  // out[j] += sum_i weights[i] rows[i][j], for j < width
  void (*combine)(const T* const* rows, const T* weights, Index count, Index width, double* out);
  // For each run, out[output] += sum_k weights[k] column[rows[k]], rounded as in `combine`.
  void (*add_term_runs)(const T* column, const TermRun* runs, Index count, const int* rows,
                        const T* weights, double* out);
  void (*two_sided_product)(const TwoSidedProduct<T>& job);
  bool (*all_finite)(const T* values, Index count);
};

KC_DECLARE_ROUTINES(SumRoutines<float>);
KC_DECLARE_ROUTINES(SumRoutines<double>);

}  // namespace kc
