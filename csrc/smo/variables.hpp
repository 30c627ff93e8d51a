// The dual problem that all five SVMs share, and its optimality (KKT) condition. Start reading
// here.
//
// There is one signed variable a_i for each sample:
//
//     minimise    a'Ka / 2 + p'a + epsilon |a|_1
//     subject to  low <= a <= high, with sum(a) fixed within each of one or two groups,
//
// where low <= 0 <= high. In LIBSVM's notation, a_i = y_i alpha_i for classification, so that Q
// becomes K and no branch depends on y_i. For regression a_i is the difference of alpha_i and
// alpha*_i: the epsilon term lets one variable stand for LIBSVM's two. The nu formulations have two
// equality constraints, and hence two groups.
//
// Let g = Ka + p be the gradient of the smooth part. The term epsilon |a_i| and the box constraint
// have one-sided derivatives, the right and the left subgradient. They are +-epsilon, or infinite
// where a bound blocks the move. Following Keerthi et al. (2001), each group has the thresholds
//
//     b_up  = min_i (g_i + right_subgradient_i),  over I_up, the variables that can increase,
//     b_low = max_i (g_i + left_subgradient_i),   over I_low, the variables that can decrease.
//
// The point a is optimal if b_low <= b_up in every group. The KKT gap is the largest b_low - b_up,
// which is LIBSVM's m(alpha) - M(alpha). A "slope" in this folder is g_i plus one of its
// subgradients.
#pragma once

#include <array>
#include <vector>

#include "smo/steps.hpp"

namespace kc {

// The thresholds b_up and b_low of each group. `gap` returns the KKT gap.
struct GroupThresholds {
  std::array<Thresholds, 2> groups;
  double gap() const;
};

// The variables of one problem, or of a subset of it. All vectors are indexed by a variable's
// position, and `samples` maps a position to the sample's index in the Gram matrix.
struct Variables {
  std::vector<Index> samples;
  std::vector<double> a, low, high, gradient, right_subgradient, left_subgradient;
  Index split = 0;  // the position at which the second group begins; size() if there is none
  double epsilon = 0;

  Index size() const { return std::ssize(samples); }
  Range group_range(int group) const { return group == 0 ? Range{0, split} : Range{split, size()}; }
  // A free variable is strictly inside its box and, if epsilon > 0, not at the kink at zero.
  bool is_free(Index i) const { return right_subgradient[i] == left_subgradient[i]; }

  // Sets a_i and updates its two subgradients. The gradient is left to the caller.
  void set(Index i, double value);
  void add_to_gradient(std::span<const double> update);
  GroupThresholds thresholds() const;
  // Returns the thresholds of the variables at `positions` alone, which must be in increasing
  // order.
  GroupThresholds thresholds(Indices positions) const;
  // Returns those of these positions that are in a group.
  Indices in_group(Indices positions, int group) const;
  // LIBSVM's rho for one group: the mean slope of its free variables. If there are none, it is the
  // midpoint of b_up and b_low, the interval that the KKT condition allows.
  double rho(int group) const;
  // Returns a copy of the variables at `positions`, which must be in increasing order.
  Variables subset(Indices positions) const;
};

// A sparse vector indexed by sample. It holds either coefficients a_i or changes to them.
struct SparseCoefficients {
  std::vector<Index> samples;
  std::vector<double> values;
};

// Returns the support vectors and their coefficients.
SparseCoefficients nonzero_coefficients(const Variables& variables);

// Sets the variables at `positions` to `new_a`, and returns the non-zero changes. The caller must
// update the gradient with them.
SparseCoefficients assign(Variables& variables, Indices positions, std::span<const double> new_a);

// Returns the positions in [0, size) that are not in `positions`, which must be in increasing
// order.
std::vector<Index> complement(Indices positions, Index size);

}  // namespace kc
