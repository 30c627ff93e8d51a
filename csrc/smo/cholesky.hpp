// The Cholesky factorisation A = U'U and the triangular solves that Newton's method (newton.hpp)
// needs. They are compiled once for each instruction set.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// An upper triangular matrix, stored in panels of `width` columns. A panel is row-major and holds
// the rows from 0 to the index of its last column, so panel p begins at width^2 p (p + 1) / 2.
struct PackedTriangle {
  double* values;
  Index panels;
};

struct CholeskyRoutines {
  Index width;
  // Overwrites one square block of A with that of U, storing the reciprocals of U's diagonal. The
  // blocks above it must be done, and so must the diagonal block of its rows. Returns false if A is
  // not positive definite.
  bool (*factor_block)(PackedTriangle matrix, Index row_panel, Index column_panel);
  // Computes x = U'^-1 x. The entries of x before position `first` must be zero.
  void (*solve_forward)(PackedTriangle factor, double* x, Index first);
  // Computes x = U^-1 x.
  void (*solve_backward)(PackedTriangle factor, double* x);
  // Computes x -= (x'unit) unit. `length` must be a multiple of `width`.
  void (*project_out)(const double* unit, Index length, double* x);
};

KC_DECLARE_ROUTINES(CholeskyRoutines);

}  // namespace kc
