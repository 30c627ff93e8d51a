#include "smo/outcome.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kc {
namespace {

// What rounding could add to the gap, where error_of(sample) bounds a gradient's error. So a far
// outlier counts only if it is near a violation.
template <class Error>
double gap_error_bound(const Variables& variables, Error error_of, double gap) {
  double hidden = 0;
  for (int group : {0, 1}) {
    double b_up = std::numeric_limits<double>::infinity(), b_low = -b_up;
    for (Index i = variables.group_range(group).begin; i < variables.group_range(group).end; ++i) {
      const double error = error_of(variables.samples[i]);
      b_up = std::min(b_up, variables.gradient[i] + variables.right_subgradient[i] - error);
      b_low = std::max(b_low, variables.gradient[i] + variables.left_subgradient[i] + error);
    }
    hidden = std::max(hidden, b_low - b_up - gap);
  }
  return hidden;
}

}  // namespace

// The terms of a gradient can cancel, but their roundings of half an epsilon each do not.
Outcome outcome_of(const Variables& variables, const ErrorFactors& factors, Index steps) {
  const GroupThresholds thresholds = variables.thresholds();
  const double gap = std::max(thresholds.gap(), 0.0);
  const double weight = weight_of<double>(nonzero_coefficients(variables), factors.updates);
  const auto error_of = [&](Index sample) { return weight / 2 * factors.updates[sample]; };
  double total = 0;
  for (double value : variables.a) total += std::abs(value);
  return {.gap = std::max(gap, gap_error_bound(variables, error_of, gap)),
          .noise = total > 0 ? weight / 2 * (weight / total) : 0,
          .levels = {variables.rho(0), variables.rho(1)},
          .lowest = thresholds.groups[0].b_up,
          .steps = steps};
}

double f32_hidden_gap(const Variables& variables, const ErrorFactors& factors, double travelled,
                      double gap) {
  const double weight = weight_of<float>(nonzero_coefficients(variables), factors.entries);
  const auto error_of = [&](Index i) {
    return factors.entries[i] * weight + factors.updates[i] * travelled;
  };
  return gap_error_bound(variables, error_of, gap);
}

}  // namespace kc
