// The dense micro-kernel, whose routines each row of the kernel table holds.
//
// A tile is a few rows against one panel of columns. Its sums stay in registers, where the scalar
// map is applied and, for `accumulate`, the values are weighted and added. An entry's bits depend
// on its two samples alone: not on its place in a tile, nor on which of the two is the row.
#pragma once

#include "gram/dense/pack.hpp"
#include "gram/formula.hpp"
#include "gram/sums.hpp"

namespace kc {

// Rows must be readable this far past their end.
constexpr Index kPaddingRows = 8;

template <class T>
struct Nonzero {
  T value;
  int feature;
};

// Packed samples. As rows they follow each other at `stride`. As columns they form panels, at
// `stride`, that hold feature 0 of `panel_width` samples, then feature 1, and so on.
template <class T>
struct TileSamples {
  const T* values;
  Index stride, count;
  const T* half_norms;
  // The norm expansion cancels when both samples lie far from the centre. Each far row, and each
  // panel with a far column, has its original values here, in the same layout. Others have null.
  const double* const* originals;
  // Such a pair's exponent is taken from the originals if it is above minus the sum of their
  // doubts.
  const T* log_error_bounds;
  // Rows that are mostly zeros also list their other values; else null. Both give the same bits.
  const Nonzero<T>* nonzeros;
  const Index* nonzero_starts;
};

template <class T>
struct TileKernel {
  Formula formula;
  Index features, run_length;  // the metric is summed in runs of this many features
  const double* scales;        // packed = (original - centre) scale, by feature
  T far_threshold;             // the half norm beyond which a sample is far
  T expansion_error;           // the expansion's greatest error over the sum of the half norms
};

template <class T>
struct TileRoutines {
  // out[i stride + j] = K(row i, column j)
  void (*fill)(const TileKernel<T>&, const TileSamples<T>& rows, const TileSamples<T>& columns,
               T* out, Index stride);
  // out[j] += sum_i weights[i] K(row i, column j), in runs of kSumRun rows
  void (*accumulate)(const TileKernel<T>&, const TileSamples<T>& rows,
                     const TileSamples<T>& columns, const T* weights, double* out);
  // Replaces values of the metric by those of the kernel.
  void (*map)(const Formula&, T* values, Index count);
};

}  // namespace kc
