// The two passes over rows that a Factor makes, as each target exports them.
#pragma once

#include "gram/dense/pack.hpp"

namespace kc {

// Rows of X, either dense or as lists of their non-zero values.
struct FactorRows {
  DenseMatrix dense;    // its values are null if the rows are listed
  const Index* starts;  // by row, into the next two
  const int* features;
  const double* values;
};

struct FactorRoutines {
  // w += sum_i weights[i] x(samples[i])
  void (*add_rows)(const FactorRows& rows, const Index* samples, const double* weights, Index count,
                   double* w);
  // out[j] = x(samples[j]) . w
  void (*dots)(const FactorRows& rows, const Index* samples, Index count, const double* w,
               double* out);
};

KC_DECLARE_ROUTINES(FactorRoutines);

}  // namespace kc
