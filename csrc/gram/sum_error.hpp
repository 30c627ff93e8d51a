// Worst-case bounds on the single-precision error of sum_j w_j K(i, j), as `accumulate` and
// `for_sums` compute it. The error is at most factor_i sum_j weight_bound(w_j) factor_j.
#pragma once

#include <array>
#include <cmath>

#include "gram/apply.hpp"

namespace kc {

// The factors for the errors of the entries, for those of adding them up, and for both together.
inline double entry_factor(EntryBound bound) { return std::sqrt(bound.error); }
inline double addition_factor(EntryBound bound) {
  return std::sqrt(roundoff(kMaxSumRoundings) * bound.magnitude);
}
inline double sum_factor(EntryBound bound) {
  return std::sqrt(bound.error + roundoff(kMaxSumRoundings) * bound.magnitude);
}

// A weight, its product or the sum may underflow, which loses 3 2^-126 of a term at most. Since
// magnitudes are at least kUnderflow, that is less than the roundings of a weight of 2^-54.
inline double weight_bound(double weight) { return std::abs(weight) + 0x1p-54; }

template <class Factor>
std::vector<double> factors_of(const EntryBounds& bounds, Factor factor) {
  std::vector<double> factors(bounds.size());
  for (std::size_t i = 0; i < bounds.size(); ++i) factors[i] = factor(bounds[i]);
  return factors;
}

// For each output, the error of a column whose sum_factor is 1. `factors` are those of the rows.
std::vector<double> output_errors(std::span<const double> factors,
                                  const Coefficients& coefficients);

// A bound for one vector of weights that shrinks with the entries, from EntryBound::relative. With
// r_i for that of row i, sum_i |w_i| r_i K_i <= t sum_i |w_i| K_i + sum_i |w_i| max(r_i - t, 0) for
// any threshold t, since K_i <= 1. A few thresholds are tried.
class RelativeSumError {
 public:
  RelativeSumError(const EntryBounds& rows, const double* weights);

  bool is_known() const { return std::isfinite(thresholds_[0]); }
  // `size` is sum_i |w_i| K_i for this column, as single precision found it.
  double operator()(EntryBound column, double absolute_sum) const;

 private:
  std::array<double, 3> thresholds_, excesses_{};
};

}  // namespace kc
