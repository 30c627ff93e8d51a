// Operators for kernel values that the core does not compute itself: a precomputed matrix, or a
// callback such as a kernel written in Python.
#pragma once

#include "gram/dense/pack.hpp"
#include "gram/gram.hpp"

namespace kc {

// K(i, j) = matrix[i, columns[j]]. The matrix and the columns must outlive the operator.
Operator precomputed_operator(const DenseMatrix& matrix, Indices columns);

// The callbacks of a kernel. They run on the thread that called into the core. Each returns zero on
// success, and any other value cancels the computation.
struct BlockFunction {
  // Writes out[i * right.size() + j] = K(left[i], right[j]).
  int (*block)(void* context, Indices left, Indices right, double* out);
  // Writes out[i] = K(x_i, x_i) for samples of one side.
  int (*diagonal)(void* context, bool on_the_left, Indices samples, double* out);
  void* context;
};

Operator function_operator(const BlockFunction& function);

}  // namespace kc
