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
  for (int which : {0, 1}) {
    double low = std::numeric_limits<double>::infinity(), top = -low;
    for (Index i = variables.group(which).begin; i < variables.group(which).end; ++i) {
      const double error = error_of(variables.samples[i]);
      low = std::min(low, variables.gradient[i] + variables.rise[i] - error);
      top = std::max(top, variables.gradient[i] + variables.fall[i] + error);
    }
    hidden = std::max(hidden, top - low - gap);
  }
  return hidden;
}

}  // namespace

// The terms of a gradient can cancel, but their roundings of half an epsilon each do not.
Outcome outcome_of(const Variables& variables, const ErrorFactors& factors, Index steps) {
  const Levels levels = variables.levels();
  const double gap = std::max(levels.gap(), 0.0);
  const double weight = weight_of<double>(support(variables), factors.updates);
  const auto error_of = [&](Index sample) { return weight / 2 * factors.updates[sample]; };
  double total = 0;
  for (double value : variables.a) total += std::abs(value);
  return {.gap = std::max(gap, gap_error_bound(variables, error_of, gap)),
          .noise = total > 0 ? weight / 2 * (weight / total) : 0,
          .levels = {variables.level(0), variables.level(1)},
          .lowest = levels.groups[0].low,
          .steps = steps};
}

double f32_hidden_gap(const Variables& variables, const ErrorFactors& factors, double travelled,
                      double gap) {
  const double weight = weight_of<float>(support(variables), factors.entries);
  const auto error_of = [&](Index i) {
    return factors.entries[i] * weight + factors.updates[i] * travelled;
  };
  return gap_error_bound(variables, error_of, gap);
}

}  // namespace kc
