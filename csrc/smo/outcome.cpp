#include "smo/outcome.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kc {
namespace {

// Returns how much the true KKT gap can exceed `gap` if each gradient entry is wrong by at most
// error_of(sample). Since each variable has its own bound, a distant outlier with a large error
// matters only if it is close to violating the KKT condition.
template <class Error>
double gap_error_bound(const Variables& variables, Error error_of, double gap) {
  double max_increase = 0;
  for (int group : {0, 1}) {
    double b_up = std::numeric_limits<double>::infinity(), b_low = -b_up;
    for (Index i = variables.group_range(group).begin; i < variables.group_range(group).end; ++i) {
      const double error = error_of(variables.samples[i]);
      b_up = std::min(b_up, variables.gradient[i] + variables.right_subgradient[i] - error);
      b_low = std::max(b_low, variables.gradient[i] + variables.left_subgradient[i] + error);
    }
    max_increase = std::max(max_increase, b_low - b_up - gap);
  }
  return max_increase;
}

}  // namespace

// The terms of a gradient entry can cancel, but their rounding errors, of half a machine epsilon
// each, do not. So the error is estimated from the sum of the terms' magnitudes.
Outcome outcome_of(const Variables& variables, const ErrorFactors& factors, Index steps) {
  const GroupThresholds thresholds = variables.thresholds();
  const double gap = std::max(thresholds.gap(), 0.0);
  const double support_l1 =
      weighted_l1_norm<double>(nonzero_coefficients(variables), factors.update_error);
  const auto error_of = [&](Index sample) { return support_l1 / 2 * factors.update_error[sample]; };
  double l1_norm = 0;
  for (double value : variables.a) l1_norm += std::abs(value);
  return {.gap = std::max(gap, gap_error_bound(variables, error_of, gap)),
          .gradient_error = l1_norm > 0 ? support_l1 / 2 * (support_l1 / l1_norm) : 0,
          .rho = {variables.rho(0), variables.rho(1)},
          .b_up = thresholds.groups[0].b_up,
          .steps = steps};
}

double f32_gap_error_bound(const Variables& variables, const ErrorFactors& factors,
                           double total_update_l1, double gap) {
  const double support_l1 =
      weighted_l1_norm<float>(nonzero_coefficients(variables), factors.entry_error);
  const auto error_of = [&](Index i) {
    return factors.entry_error[i] * support_l1 + factors.update_error[i] * total_update_l1;
  };
  return gap_error_bound(variables, error_of, gap);
}

}  // namespace kc
