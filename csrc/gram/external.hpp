// Kernel values that the core does not compute: a stored matrix, or a function outside it.
#pragma once

#include "gram/dense/pack.hpp"
#include "gram/gram.hpp"

namespace kc {

// K(i, j) = matrix[i, columns[j]]. The matrix and the columns must outlive the operator.
Operator precomputed_operator(const DenseMatrix& matrix, Indices columns);

struct BlockFunction {
  // Each returns non-zero to cancel the work. They run on the thread that entered the core.
  // out[i right.size() + j] = K(left[i], right[j])
  int (*block)(void* context, Indices left, Indices right, double* out);
  int (*diagonal)(void* context, bool on_the_left, Indices samples, double* out);
  void* context;
};

Operator function_operator(const BlockFunction& function);

}  // namespace kc
