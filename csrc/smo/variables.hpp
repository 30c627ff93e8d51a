// Every support vector machine is one problem in signed variables, one for each sample:
//
//     minimise a'Ka / 2 + p'a + epsilon |a|_1
//     subject to low <= a <= high, with sum(a) fixed within each of one or two groups,
//
// where low <= 0 <= high. The last term lets regression do with one variable a sample, not two.
// With g = Ka + p, the slope of a variable is g + rise going up and g + fall going down; a bound
// makes it infinite. The KKT gap is the greatest falling slope less the least rising one.
#pragma once

#include <array>
#include <vector>

#include "smo/steps.hpp"

namespace kc {

struct GroupThresholds {
  std::array<Thresholds, 2> groups;
  double gap() const;
};

struct Variables {
  std::vector<Index> samples;
  std::vector<double> a, low, high, gradient, right_subgradient, left_subgradient;
  Index split = 0;  // where the second group begins
  double epsilon = 0;

  Index size() const { return std::ssize(samples); }
  Range group_range(int group) const { return group == 0 ? Range{0, split} : Range{split, size()}; }
  bool is_free(Index i) const { return right_subgradient[i] == left_subgradient[i]; }

  // Sets a_i, with its rise and fall.
  void set(Index i, double value);
  void add_to_gradient(std::span<const double> update);
  GroupThresholds thresholds() const;
  // The slope that a group's free variables share or, with none, the middle of what KKT allows.
  double rho(int group) const;
  // `positions` rise.
  Variables subset(Indices positions) const;
};

// Changes to coefficients, by sample.
struct SparseCoefficients {
  std::vector<Index> samples;
  std::vector<double> values;
};

// All non-zero coefficients, as changes from zero.
SparseCoefficients nonzero_coefficients(const Variables& variables);

// Takes over `values` as the coefficients at `positions`, and returns what changed.
SparseCoefficients assign(Variables& variables, Indices positions, std::span<const double> new_a);

// The positions below `size` that are not among the rising `positions`.
std::vector<Index> complement(Indices positions, Index size);

}  // namespace kc
