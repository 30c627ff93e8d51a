// Worst-case bounds on the float32 error of the weighted sum sum_j w_j K(i, j), as Gram::accumulate
// and `compute_sums` compute it. Each sample has a factor f, and the error is at most
// f_i sum_j weight_bound(w_j) f_j.
#pragma once

#include <array>
#include <cmath>

#include "gram/apply.hpp"

namespace kc {

// These return a sample's factor f for the error of the entries, for the error of adding them up,
// and for both together.
inline double entry_factor(EntryBound bound) { return std::sqrt(bound.error); }
inline double addition_factor(EntryBound bound) {
  return std::sqrt(roundoff(kMaxSumRoundings) * bound.magnitude);
}
inline double sum_factor(EntryBound bound) {
  return std::sqrt(bound.error + roundoff(kMaxSumRoundings) * bound.magnitude);
}

// A weight, its product or the sum may underflow, which loses at most 3 * 2^-126 of a term. Since
// magnitudes are at least kUnderflow, that is less than the rounding error of a weight of 2^-54.
inline double weight_bound(double weight) { return std::abs(weight) + 0x1p-54; }

template <class Factor>
std::vector<double> factors_of(const EntryBounds& bounds, Factor factor) {
  std::vector<double> factors(bounds.size());
  for (std::size_t i = 0; i < bounds.size(); ++i) factors[i] = factor(bounds[i]);
  return factors;
}

// Returns each output's error bound for a column whose sum_factor is 1. Multiply it by the actual
// column's factor. `factors` are those of the rows.
std::vector<double> output_errors(std::span<const double> factors,
                                  const Coefficients& coefficients);

// A tighter bound for one vector of weights, which is small when the kernel values are. Let r_i be
// EntryBound::relative of row i. Since K_i <= 1, for any threshold t,
//
//   sum_i |w_i| r_i K_i <= t sum_i |w_i| K_i + sum_i |w_i| max(r_i - t, 0).
//
// The result is the smallest bound over a few thresholds.
class RelativeSumError {
 public:
  RelativeSumError(const EntryBounds& rows, const double* weights);

  bool is_known() const { return std::isfinite(thresholds_[0]); }
  // `absolute_sum` is sum_i |w_i| K_i for this column, as computed in float32.
  double operator()(EntryBound column, double absolute_sum) const;

 private:
  std::array<double, 3> thresholds_, excesses_{};
};

}  // namespace kc
