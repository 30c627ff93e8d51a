#include "gram/sum_error.hpp"

#include <algorithm>

namespace kc {

std::vector<double> output_errors(std::span<const double> factors,
                                  const Coefficients& coefficients) {
  const Index count = std::ssize(factors);
  std::vector<double> errors(coefficients.outputs);
  for (Index s = 0; s + 1 < std::ssize(coefficients.segment_starts); ++s) {
    for (Index vector = 0; vector < coefficients.n_vectors; ++vector) {
      double sum = 0;
      for (Index i = coefficients.segment_starts[s]; i < coefficients.segment_starts[s + 1]; ++i) {
        sum += weight_bound(coefficients.values[vector * count + i]) * factors[i];
      }
      errors[coefficients.targets[s * coefficients.n_vectors + vector]] += sum;
    }
  }
  return errors;
}

RelativeSumError::RelativeSumError(const EntryBounds& rows, const double* weights) {
  double mean = 0;
  for (const EntryBound& row : rows) mean += row.relative / std::ssize(rows);
  thresholds_ = {mean, 1.5 * mean, 2.5 * mean};
  for (Index i = 0; is_known() && i < std::ssize(rows); ++i) {
    for (std::size_t k = 0; k < thresholds_.size(); ++k) {
      const double excess = std::max(rows[i].relative - thresholds_[k], 0.0);
      excesses_[k] += weight_bound(weights[i]) * (excess + kUnderflow);
    }
  }
}

// `absolute_sum` is itself a rounded sum, which the margin of `roundoff` allows for.
double RelativeSumError::operator()(EntryBound column, double absolute_sum) const {
  if (!std::isfinite(column.relative)) return column.relative;
  double min_bound = std::numeric_limits<double>::infinity();
  for (std::size_t k = 0; k < thresholds_.size(); ++k) {
    const double relative = thresholds_[k] + column.relative + roundoff(kMaxSumRoundings);
    min_bound = std::min(min_bound, relative * absolute_sum + excesses_[k]);
  }
  return min_bound;
}

}  // namespace kc
