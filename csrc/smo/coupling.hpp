// Pairwise coupling: class probabilities from the decision values of all pairs of classes. It is
// compiled once for each instruction set.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// Platt's parameters for each pair (i, j), i < j. As in LIBSVM, a decision value f gives class i
// the pairwise probability r_ij = 1 / (1 + exp(A f + B)), and r_ji = 1 - r_ij.
struct Sigmoids {
  const double *A, *B;
};

struct CouplingRoutines {
  // Finds the class probabilities p by the second method of Wu, Lin and Weng (2004):
  //
  //     minimise sum_{i < j} (r_ji p_i - r_ij p_j)^2   subject to sum(p) = 1.
  //
  // `decisions` is overwritten, and `work` must hold classes * (classes + 1) values.
  void (*couple)(double* decisions, Sigmoids sigmoids, Index classes, double* work, double* p);
};

KC_DECLARE_ROUTINES(CouplingRoutines);

}  // namespace kc
