// Platt scaling (Platt, 1999): fits a sigmoid to the decision values of each pair of classes.
#pragma once

#include "runtime/index.hpp"

namespace kc {

// Decision values in the layout of LIBSVM's sv_coef: classes - 1 rows, with a column for each
// sample. The samples are sorted by class.
struct PairValues {
  const double *values, *weights;  // there is one weight per sample
  Indices class_starts;
};

// For each k, fits 1 / (1 + exp(A f + B)) as the probability of class first[k] against class
// second[k], by minimising the weighted log loss. It requires first[k] < second[k], and writes A
// and B to out[2 k] and out[2 k + 1].
void fit_sigmoids(const PairValues& data, Indices first, Indices second, double* out);

}  // namespace kc
