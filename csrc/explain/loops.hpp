// The vectorised loops of the explanations, which are compiled once for each instruction set.
#pragma once

#include "gram/formula.hpp"
#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// The loops take this many vectors at a time. It is a multiple of every target's lanes.
constexpr Index kGameBlock = 64;
// The quadrature takes this many nodes at a time.
constexpr int kNodeGroup = 3;

// A query, background rows and vectors. The kernel is a function of the sum of a vector's offset
// and one term for each coordinate, which is that of its metric times its scale.
struct Game {
  Index players, coordinates, vectors, background_rows;
  const Index* starts;   // player l has the coordinates from starts[l] to starts[l + 1]
  const Index* metrics;  // the value of each coordinate's Metric
  const double* scales;
  const double* z;  // coordinates x vectors
  const double* offsets;
  const double *query, *background;
};

// Rule r has the nodes and weights on [0, 1] from starts[r] to starts[r + 1], in whole groups. It
// is accurate while the sum of |u_l - v_l| / (u_l + v_l) is at most reaches[r].
struct QuadratureRules {
  Index count;
  const Index* starts;
  const double *nodes, *weights, *reaches;
};

// The players on which the query differs from one background row, and the others.
struct Contest {
  const double* background;
  const Index *active, *idle;
  Index active_count, idle_count;
};

struct ExplanationRoutines {
  // Writes the terms of the query, for the block of vectors from `first` on: players x kGameBlock.
  void (*query_terms)(const Game&, Index first, double* terms);
  // Replaces each value t by exp(-t). `count` is a multiple of kGameBlock.
  void (*exponentiate)(double* values, Index count);
  // Adds the exact values to `out`, which is laid out like the query's `terms` and its `factors`.
  // `scratch` has room for kGameBlock values of each player.
  void (*add_product_values)(const Game&, const Contest&, const QuadratureRules&, Index first,
                             const double* terms, const double* factors, double* scratch,
                             double* out);
  // Writes 2 (active_count + 1) rows of kGameBlock sums. Row i has the first i active players from
  // the query. Row active_count + 1 + i has all but those from the query.
  void (*path_sums)(const Game&, const Contest&, Index first, double* sums);
  // Returns the sum of a[j] b[j].
  double (*dot)(const double* a, const double* b, Index count);
  // Returns the sum over j of s[j] times the derivative in x of the metric's term for x and z[j].
  double (*weighted_slopes)(Metric, const double* s, double x, const double* z, Index count);
};

KC_DECLARE_ROUTINES(ExplanationRoutines);

}  // namespace kc
