// Kernel expressions. A node asks its terms for a block and combines them while it is in cache, so
// no term ever has a matrix of its own. Both terms of a node are bound to the same samples.
#pragma once

#include "gram/gram.hpp"

namespace kc {

// A number for each sample of each side. They must outlive the operator.
struct PerSampleValues {
  const double *left, *right;
};

// a K1 + b K2
Operator weighted_sum(double a, const Operator& first, double b, const Operator& second);
// K1 K2
Operator product(const Operator& first, const Operator& second);
// (factor K)^exponent
Operator power(const Operator& inner, double factor, double exponent);
// f(x) K(x, z) f(z)
Operator rescaled(const Operator& inner, PerSampleValues factors);
// exp(K(x, z) - s(x) - s(z))
Operator exponential(const Operator& inner, PerSampleValues shifts);

}  // namespace kc
