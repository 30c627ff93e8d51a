// Matrix-vector products on kernel values that are already in memory. sums_target.cpp implements
// them for each SIMD target.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// Weighted rows are added by blocked summation in three levels. First the rows of one register tile
// are added. Then the tiles of a run of kSumRun rows are added, still in the working precision.
// Last, the runs are added in float64. Every code path keeps this order, so a cached row gives the
// same bits as a recomputed one.
constexpr Index kSumRun = 96;
// In that order a term is rounded at most this many times on any target, counting the rounding of
// its weight.
constexpr int kMaxSumRoundings = 22;

// The arguments for multiplying a block by several vectors, and its transpose by several others, in
// one pass over the block. That is the inner step of a symmetric product.
//
// Consecutive vectors are `row_vector_stride` apart in the row arrays, and `stride` apart in the
// column arrays. The block and the column sums are padded with zeros to a multiple of 16 columns.
template <class T>
struct TwoSidedProduct {
  const T* block;
  Index height, stride, vectors;
  const T* row_weights;
  double* row_sums;  // += block * column_weights
  Index row_vector_stride;
  const T* column_weights;
  T* column_sums;  // += transpose(block) * row_weights
  // Set these for a block inside a larger matrix: its number of columns, and its leading dimension.
  Index width = stride, block_stride = stride;
};

// The arguments for multiplying many vectors by a block, as in a matrix product:
// out[v][j] += sum_i weights[v][i] block(i, j), for i < height and j < width.
template <class T>
struct BlockProduct {
  const T* block;
  Index stride, height, width;
  bool transposed;  // whether block(i, j) is at j * stride + i, and not at i * stride + j
  const T* weights;
  Index weight_stride, vectors;
  double* out;
  Index out_stride;
};

// The terms [first, first + count) of a list of terms, which all add to the same output.
struct TermRun {
  Index output, first, count;
};

template <class T>
struct SumRoutines {
  // Adds out[j] += sum_i weights[i] rows[i][j], for j < width.
  void (*add_weighted_rows)(const T* const* rows, const T* weights, Index count, Index width,
                            double* out);
  // For each run, adds out[output] += sum_k weights[k] column[rows[k]], where k goes over the run's
  // terms. It adds in the same order as `add_weighted_rows`.
  void (*add_term_runs)(const T* column, const TermRun* runs, Index count, const int* rows,
                        const T* weights, double* out);
  // It adds in the same order as `add_weighted_rows`, but loads an entry once for several vectors.
  void (*add_block_product)(const BlockProduct<T>& job);
  // This one adds a run's rows one after the other, which is faster but rounds differently.
  void (*add_plain_block_product)(const BlockProduct<T>& job);
  void (*two_sided_product)(const TwoSidedProduct<T>& job);
  T (*dot)(const T* first, const T* second, Index count);
  bool (*all_finite)(const T* values, Index count);
};

KC_DECLARE_ROUTINES(SumRoutines<float>);
KC_DECLARE_ROUTINES(SumRoutines<double>);

}  // namespace kc
