// Class probabilities from the decision values of all pairs, as each target exports them.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// As in LIBSVM, a pair's first class has the probability r = 1 / (1 + exp(A f + B)).
struct Sigmoids {
  const double *A, *B;
};

struct CouplingRoutines {
  // Finds the p that best agree with the pairs (Wu, Lin and Weng, 2004, method 2): they minimise
  // the sum of (r_ji p_i - r_ij p_j)^2 with sum(p) = 1. The decision values are overwritten, and
  // `work` has room for classes (classes + 1) numbers.
  void (*couple)(double* decisions, Sigmoids sigmoids, Index classes, double* work, double* p);
};

KC_DECLARE_ROUTINES(CouplingRoutines);

}  // namespace kc
