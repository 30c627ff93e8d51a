// Operators for kernel expressions: sums, products and functions of other operators. A node asks
// its operands for a block and combines the entries while they are in cache, so no operand's whole
// matrix is ever stored. Both operands of a node must be bound to the same samples.
#pragma once

#include "gram/gram.hpp"

namespace kc {

// One value for each sample of each side. The arrays must outlive the operator.
struct PerSampleValues {
  const double *left, *right;
};

// Returns the operator of a K1 + b K2.
Operator weighted_sum(double a, const Operator& first, double b, const Operator& second);
// Returns the operator of K1 K2.
Operator product(const Operator& first, const Operator& second);
// Returns the operator of (factor K)^exponent.
Operator power(const Operator& inner, double factor, double exponent);
// Returns the operator of f(x) K(x, z) f(z), where f is given by `factors`.
Operator rescaled(const Operator& inner, PerSampleValues factors);
// Returns the operator of exp(K(x, z) - s(x) - s(z)), where s is given by `shifts`.
Operator exponential(const Operator& inner, PerSampleValues shifts);

}  // namespace kc
