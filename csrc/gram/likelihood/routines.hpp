// The inner loops of SmallLikelihood, which are compiled once for each instruction set.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// How the matrices of `size` samples lie in memory. `padded` is a multiple of the routines' width.
//
// A vector has `padded` entries, of which those beyond `size` are zero. A square has `padded` rows
// that lie `stride` apart. A triangle holds, for each i below `size`, the entries of row i from the
// last multiple of the width that is at most i, up to `padded`.
struct SmallLayout {
  Index size, padded, stride;
};

// A symmetric matrix D, and where its contractions go.
struct SmallDerivative {
  // D is `scale` times this triangle, which must be zero below the diagonal and beyond `size`, and
  // hold half of each diagonal entry.
  const double* triangle;
  double scale;
  // If this vector is not null, each D_ij is also multiplied by (feature_i - feature_j)^2.
  const double* feature;
  // It gains sum_ij weights_ij D_ij / 2.
  double* sum;
  // If it is not null, its `count` vectors gain D times each of the given vectors.
  double* products;
};

struct LikelihoodRoutines {
  Index width;
  // Writes the triangle of sum_f weights[f] (x_if - x_jf)^2. Each feature is one vector.
  void (*distances)(SmallLayout, const double* features, const double* weights, Index n_features,
                    double* triangle);
  // Sets the upper half of a square to `scale` times a triangle, or adds that to it.
  void (*spread)(SmallLayout, const double* triangle, double scale, bool adds, double* square);
  // Overwrites the upper half of A by U, where A = U'U. The diagonal goes to `reciprocals`.
  // It returns false unless each pivot U_ii^2 exceeds floors[i].
  bool (*factorise)(SmallLayout, double* square, const double* floors, double* reciprocals);
  // Computes x = A^-1 x by substitution.
  void (*solve)(SmallLayout, const double* U, const double* reciprocals, double* x);
  // Writes V = U'^-1, whose upper half must be zero already.
  void (*invert)(SmallLayout, const double* U, const double* reciprocals, double* V);
  // Writes the upper half of the sum of a a' - V'V over `count` vectors a.
  void (*weights)(SmallLayout, const double* V, const double* a, Index count, double* square);
  void (*contract)(SmallLayout, const SmallDerivative&, const double* weights,
                   const double* vectors, Index count);
  // Computes x = V x.
  void (*whiten)(SmallLayout, const double* V, double* x);
};

KC_DECLARE_ROUTINES(LikelihoodRoutines);

}  // namespace kc
