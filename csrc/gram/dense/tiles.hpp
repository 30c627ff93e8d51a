// The interface of the dense micro-kernel. Each row of the kernel table holds one set of its
// routines for each precision.
//
// A tile is a few rows against one panel of columns, as in a BLAS matrix product. Its sums stay in
// registers. For a fused kernel the scalar map is applied there too and, in `accumulate`, the
// values are weighted and added. An entry's bits depend only on its two samples. They do not depend
// on its position in a tile, nor on which of the two samples is the row.
#pragma once

#include "gram/dense/pack.hpp"
#include "gram/formula.hpp"
#include "gram/sums.hpp"

namespace kc {

// A tile may read this many rows past the last one, so packed rows are padded.
constexpr Index kPaddingRows = 8;

template <class T>
struct Nonzero {
  T value;
  int feature;
};

// A view of packed samples. As rows, the samples are `stride` apart. As columns they form panels
// that are `stride` apart. A panel holds feature 0 of `panel_width` samples, then feature 1, and so
// on.
template <class T>
struct TileSamples {
  const T* values;
  Index stride, count;
  // A sample's half norm is |x|^2 / 2, after the shift and scaling.
  const T* half_norms;
  // A sample is called far if its half norm exceeds TileKernel::far_threshold. The Gaussian's norm
  // expansion suffers cancellation when both samples are far. So each far row, and each panel with
  // a far column, has a pointer here to its original values, in the same layout. The others have
  // null.
  const double* const* originals;
  // The exponent t of two far samples i and j is recomputed from the original values if
  // t + log_error_bounds[i] + log_error_bounds[j] > 0.
  const T* log_error_bounds;
  // If the rows are mostly zeros, they are also stored here in compressed sparse row (CSR) form, so
  // that a tile can skip the zeros. Otherwise these are null. Both forms give bit-identical
  // results.
  const Nonzero<T>* nonzeros;
  const Index* nonzero_starts;
};

// The constants that the micro-kernel needs besides the samples.
template <class T>
struct TileKernel {
  Formula formula;
  Index features, run_length;  // the metric is summed in runs of `run_length` features
  const double* scales;        // for each feature, packed = (original - centre) * scale
  T far_threshold;             // the half norm above which a sample is far
  T expansion_error;           // the norm expansion's greatest error over the sum of the half norms
};

template <class T>
struct TileRoutines {
  // Writes out[i * stride + j] = K(row i, column j).
  void (*fill)(const TileKernel<T>&, const TileSamples<T>& rows, const TileSamples<T>& columns,
               T* out, Index stride);
  // Adds out[j] += sum_i weights[i] K(row i, column j), in the order that sums.hpp describes.
  void (*accumulate)(const TileKernel<T>&, const TileSamples<T>& rows,
                     const TileSamples<T>& columns, const T* weights, double* out);
  // Applies the scalar map, which replaces values of the metric by values of the kernel.
  void (*map)(const Formula&, T* values, Index count);
};

}  // namespace kc
