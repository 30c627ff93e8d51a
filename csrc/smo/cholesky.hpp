// A = U'U for a working set's free variables, as each target exports it.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// The upper triangle in panels of `width` columns. A panel's rows follow each other, from row 0 to
// that of its last column, so panel p begins at width^2 p (p + 1) / 2.
struct PackedTriangle {
  double* values;
  Index panels;
};

struct CholeskyRoutines {
  Index width;
  // Replaces A by U, with the inverses on its diagonal. False if A is not positive definite.
  bool (*factor)(PackedTriangle matrix);
  // x = U'^-1 x, where x is zero before position `first`.
  void (*solve_forward)(PackedTriangle factor, double* x, Index first);
  // x = U^-1 x
  void (*solve_backward)(PackedTriangle factor, double* x);
  // x -= (x.unit) unit, for a length that is a multiple of `width`.
  void (*project_out)(const double* unit, Index length, double* x);
};

KC_DECLARE_ROUTINES(CholeskyRoutines);

}  // namespace kc
