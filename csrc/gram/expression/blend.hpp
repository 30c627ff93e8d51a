// Entry-wise arithmetic on blocks of kernel values, as each target exports it.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

template <class T>
struct Block {
  T* values;
  Index height, width, stride;
};

// `other` has the block's shape, without padding. `down` and `across` have a value for each of its
// rows and columns.
template <class T>
struct BlendRoutines {
  // block = a block + b other
  void (*add)(Block<T> block, T a, T b, const T* other);
  // block = block other
  void (*multiply)(Block<T> block, const T* other);
  // block = block (down across)
  void (*rescale)(Block<T> block, const T* down, const T* across);
  // block = exp(block - (down + across))
  void (*exponentiate)(Block<T> block, const T* down, const T* across);
};

KC_DECLARE_ROUTINES(BlendRoutines<float>);
KC_DECLARE_ROUTINES(BlendRoutines<double>);

}  // namespace kc
