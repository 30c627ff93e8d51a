// The two matrix-vector products of a LinearFactor, X' v and X w, on a subset of the rows.
// factor_rows_target.cpp implements them for each SIMD target.
#pragma once

#include "gram/dense/pack.hpp"

namespace kc {

// The rows of X, either dense or in compressed sparse row (CSR) form.
struct FactorRows {
  DenseMatrix dense;    // its values are null if the rows are in CSR form
  const Index* starts;  // each row's first position in `features` and `values`
  const int* features;
  const double* values;
};

struct FactorRoutines {
  // Adds w += sum_i weights[i] X[samples[i], :].
  void (*add_rows)(const FactorRows& rows, const Index* samples, const double* weights, Index count,
                   double* w);
  // Writes out[j] = X[samples[j], :] . w.
  void (*dots)(const FactorRows& rows, const Index* samples, Index count, const double* w,
               double* out);
};

KC_DECLARE_ROUTINES(FactorRoutines);

}  // namespace kc
