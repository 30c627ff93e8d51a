// Entry-wise arithmetic on blocks of kernel values, as each target exports it.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

template <class T>
struct BlockView {
  T* values;
  Index height, width, stride;
};

// `other` has the block's shape, without padding. `down` and `across` have a value for each of its
// rows and columns.
template <class T>
struct ElementwiseRoutines {
  // block = a block + b other
  void (*add)(BlockView<T> block, T a, T b, const T* other);
  // block = block other
  void (*multiply)(BlockView<T> block, const T* other);
  // block = block (down across)
  void (*rescale)(BlockView<T> block, const T* row_values, const T* column_values);
  // block = exp(block - (down + across))
  void (*exponentiate)(BlockView<T> block, const T* row_values, const T* column_values);
};

KC_DECLARE_ROUTINES(ElementwiseRoutines<float>);
KC_DECLARE_ROUTINES(ElementwiseRoutines<double>);

}  // namespace kc
