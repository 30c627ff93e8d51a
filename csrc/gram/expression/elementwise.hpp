// Element-wise arithmetic on blocks of kernel values. elementwise_target.cpp implements it for each
// SIMD target.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

template <class T>
struct BlockView {
  T* values;
  Index height, width, stride;
};

// Each routine updates `block` in place. `other` has the block's shape, without padding.
// `row_values` has a value for each of the block's rows, and `column_values` for each of its
// columns.
template <class T>
struct ElementwiseRoutines {
  // block[i, j] = a * block[i, j] + b * other[i, j]
  void (*add)(BlockView<T> block, T a, T b, const T* other);
  // block[i, j] *= other[i, j]
  void (*multiply)(BlockView<T> block, const T* other);
  // block[i, j] *= row_values[i] * column_values[j]
  void (*rescale)(BlockView<T> block, const T* row_values, const T* column_values);
  // block[i, j] = exp(block[i, j] - (row_values[i] + column_values[j]))
  void (*exponentiate)(BlockView<T> block, const T* row_values, const T* column_values);
};

KC_DECLARE_ROUTINES(ElementwiseRoutines<float>);
KC_DECLARE_ROUTINES(ElementwiseRoutines<double>);

}  // namespace kc
