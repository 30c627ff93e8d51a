// Gradients of kernel sums in the features of a query.
#pragma once

#include <vector>

#include "gram/formula.hpp"
#include "runtime/index.hpp"

namespace kc {

// Vectors with their features as the rows: features x count.
struct TransposedVectors {
  const double* values;
  Index features, count;
};

// Writes out[i * features + k] = sum_j S[i * count + j] weights[j] ds(x_i, z_j) / dx_ik, for the
// metric's sum s and the `rows` queries x_i.
void metric_gradients(Metric metric, const double* queries, Index rows, const double* S,
                      const double* weights, const TransposedVectors& z, double* out);

// A Gaussian process on few samples, whose kernel is `constant` plus `scale` times a formula of the
// squared metric. It answers one query in a few microseconds, which Bayesian optimisation needs and
// the operators' set-up alone would exceed.
struct SmallProcess {
  Formula formula;
  double scale, constant;
  TransposedVectors samples;
  const double* factor;        // L, where L L' is the samples' covariance, by rows
  const double* coefficients;  // the mean's

  // Writes the mean and the variance, which rounding can make negative. With `gradients`, each is
  // followed by its gradient.
  void evaluate(const double* query, bool gradients, double* out) const;
};

}  // namespace kc
