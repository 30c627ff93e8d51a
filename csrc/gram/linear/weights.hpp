// Rows times a matrix of weights, as each target exports it. The rows are read where they lie.
//
// Each sum takes its features in order, so a row has the same bits dense or sparse, and in any
// batch.
#pragma once

#include "gram/dense/pack.hpp"

namespace kc {

// Compressed rows in SciPy's own types, which someone else owns. Nothing about them is trusted.
struct CompressedRows {
  const void *starts, *features, *values;
  bool long_indices;  // 64 bits, or else 32
  bool float32;       // float, or else double
  Index rows, entries;
};

struct Weights {
  const double* values;  // features x outputs
  Index features, outputs;
};

// out[(i - part.begin) outputs + output] = sum_k x_ik weights(k, output)
struct WeightRoutines {
  void (*dense)(const Weights&, const DenseMatrix& rows, Range part, double* out);
  // Features beyond the weights' count for nothing.
  void (*sparse)(const Weights&, const CompressedRows& rows, Range part, double* out);
  // Whether the rows take up all entries, in order, with rising features in [0, features).
  bool (*is_canonical)(const CompressedRows& rows, Index features);
};

KC_DECLARE_ROUTINES(WeightRoutines);

}  // namespace kc
