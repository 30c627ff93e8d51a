// Platt's sigmoid (1999) for pairs of classes.
#pragma once

#include "runtime/index.hpp"

namespace kc {

// Decision values in the layout of one-versus-one coefficients: classes - 1 lines over the samples,
// which are sorted by class.
struct PairValues {
  const double *values, *weights;  // the weights are by sample
  Indices class_starts;
};

// Minimises the weighted log loss of 1 / (1 + exp(A f + B)) as the probability of class first[k]
// against second[k], which is greater, and writes A and B to out[2 k] and out[2 k + 1].
void fit_sigmoids(const PairValues& data, Indices first, Indices second, double* out);

}  // namespace kc
