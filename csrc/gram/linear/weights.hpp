// The product X W of samples with a matrix of weights, by which a model with the linear kernel
// predicts. The samples are read in place, without packing. weights_target.cpp implements it for
// each SIMD target.
//
// Each sum takes its features in order, so a row gives bit-identical results whether it is dense or
// sparse, and in any batch.
#pragma once

#include "gram/dense/pack.hpp"

namespace kc {

// A view of a CSR matrix in SciPy's own types: `starts` is its indptr, and `features` its indices.
// The arrays have not been validated, so the routines check every index that they read from them.
struct CsrView {
  const void *starts, *features, *values;
  bool long_indices;  // whether the indices have 64 bits or 32
  bool float32;       // whether the values are floats or doubles
  Index rows, entries;
};

struct Weights {
  const double* values;  // features x outputs
  Index features, outputs;
};

// `dense` and `sparse` write out[(i - part.begin) * outputs + output] = sum_k x_ik W(k, output).
struct WeightRoutines {
  void (*dense)(const Weights&, const DenseMatrix& rows, Range part, double* out);
  // It ignores the features that have no row in the weights.
  void (*sparse)(const Weights&, const CsrView& rows, Range part, double* out);
  // Returns whether the rows cover all entries in order, and each row's feature indices are
  // strictly increasing and in [0, features).
  bool (*is_canonical)(const CsrView& rows, Index features);
};

KC_DECLARE_ROUTINES(WeightRoutines);

}  // namespace kc
