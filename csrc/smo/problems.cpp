#include "smo/problems.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/pool.hpp"

namespace kc {
namespace {

// A relative difference from a bound or from a required sum that is below this counts as rounding.
constexpr double kFeasibilityTolerance = 1e-12;

double coefficient_sum(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

// Changes the sum of `values` by `amount`. It moves the values in order, each as far as
// limit_of(its position), until the amount is used up.
template <class Limit>
void adjust_coefficient_sum(std::span<double> values, double amount, Limit limit_of) {
  double l1_norm = 0;
  for (double value : values) l1_norm += std::abs(value);
  if (std::abs(amount) <= kFeasibilityTolerance * l1_norm) return;
  const double slack = kFeasibilityTolerance * std::abs(amount);
  double remaining = std::abs(amount);
  for (std::size_t i = 0; i < values.size() && remaining > slack; ++i) {
    const double limit = limit_of(i), max_change = std::abs(limit - values[i]);
    values[i] =
        max_change <= remaining + slack ? limit : values[i] + std::copysign(remaining, amount);
    remaining -= max_change;
  }
}

void make_problem_feasible(const Problems& problems, Index problem, Indices starts,
                           const double* totals) {
  const std::span<const Part> parts = problems.parts_of(problem);
  std::array<std::span<double>, 2> values;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const auto [segment, data_offset, first] = parts[k];
    const std::span a(problems.a + first,
                      problems.a + first + starts[segment + 1] - starts[segment]);
    const double *low = problems.low + data_offset, *high = problems.high + data_offset;
    for (std::size_t i = 0; i < a.size(); ++i) {
      a[i] = a[i] >= high[i] * (1 - kFeasibilityTolerance) ? high[i] : a[i];
      a[i] = a[i] <= low[i] * (1 - kFeasibilityTolerance) ? low[i] : a[i];
    }
    values[k] = a;
    if (totals == nullptr) continue;
    const double deficit = (k == 0 ? totals[problem] : -totals[problem]) - coefficient_sum(a);
    adjust_coefficient_sum(a, deficit, [&](Index i) { return deficit > 0 ? high[i] : low[i]; });
  }
  if (totals != nullptr) return;
  // Values move only toward zero, so that no new support vectors are created.
  for (const std::span<double> a : values) {
    const double deficit = -coefficient_sum(values[0]) - coefficient_sum(values[1]);
    adjust_coefficient_sum(a, deficit, [&](Index i) {
      return deficit > 0 ? std::max(a[i], 0.0) : std::min(a[i], 0.0);
    });
  }
}

}  // namespace

Variables Problems::variables_of(Index problem, const SegmentLayout& layout) const {
  const std::span<const Part> problem_parts = parts_of(problem);
  Index count = 0;
  for (const Part& part : problem_parts) count += layout.size(part.segment);
  const auto concatenate = [&]<class V>(std::vector<V>& into, auto first_of) {
    into.reserve(count);
    for (const Part& part : problem_parts)
      into.insert(into.end(), first_of(part), first_of(part) + layout.size(part.segment));
  };
  Variables variables;
  concatenate(variables.samples, [&](const Part& part) { return layout.of(part.segment).data(); });
  concatenate(variables.a, [&](const Part& part) { return a + part.a_offset; });
  concatenate(variables.low, [&](const Part& part) { return low + part.data_offset; });
  concatenate(variables.high, [&](const Part& part) { return high + part.data_offset; });
  concatenate(variables.gradient, [&](const Part& part) { return p + part.data_offset; });
  variables.split = grouped ? layout.size(problem_parts[0].segment) : count;
  variables.epsilon = epsilon;
  variables.right_subgradient.resize(count);
  variables.left_subgradient.resize(count);
  for (Index i = 0; i < count; ++i) variables.set(i, variables.a[i]);
  return variables;
}

void make_feasible(const Problems& problems, Indices segment_starts, const double* totals) {
  const double mean_size = 1.0 * segment_starts.back() / (std::ssize(segment_starts) - 1);
  parallel_ranges(std::ssize(problems.parts), 50 + 40 * mean_size, 1, [&](Range task) {
    for (Index problem = task.begin; problem < task.end; ++problem)
      make_problem_feasible(problems, problem, segment_starts, totals);
  });
}

}  // namespace kc
