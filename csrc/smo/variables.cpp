#include "smo/variables.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kc {
namespace {
// The size of the subgradient in a direction that a bound blocks.
constexpr double kBlockedSubgradient = std::numeric_limits<double>::infinity();

// Removes the zero entries. The loop does not branch on the data, since that would be mispredicted.
SparseCoefficients drop_zero_coefficients(std::vector<Index> samples, std::vector<double> values) {
  std::size_t count = 0;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const double value = values[k];
    samples[count] = samples[k], values[count] = value;
    count += value != 0;
  }
  samples.resize(count), values.resize(count);
  return {std::move(samples), std::move(values)};
}

}  // namespace

double GroupThresholds::gap() const {
  return std::max(groups[0].b_low - groups[0].b_up, groups[1].b_low - groups[1].b_up);
}

void Variables::set(Index i, double value) {
  a[i] = value;
  right_subgradient[i] = value < high[i] ? (value < 0 ? -epsilon : epsilon) : kBlockedSubgradient;
  left_subgradient[i] = value > low[i] ? (value > 0 ? epsilon : -epsilon) : -kBlockedSubgradient;
}

void Variables::add_to_gradient(std::span<const double> update) {
  for (Index i = 0; i < size(); ++i) gradient[i] += update[i];
}

GroupThresholds Variables::thresholds() const {
  GroupThresholds result;
  for (int group : {0, 1}) {
    const Range range = group_range(group);
    result.groups[group] = routines<ScanRoutines>().find_thresholds(
        gradient.data() + range.begin, right_subgradient.data() + range.begin,
        left_subgradient.data() + range.begin, range.size());
  }
  return result;
}

GroupThresholds Variables::thresholds(Indices positions) const {
  GroupThresholds result;
  for (int group : {0, 1}) {
    double b_up = kBlockedSubgradient, b_low = -kBlockedSubgradient;
    for (Index i : in_group(positions, group)) {
      b_up = std::min(b_up, gradient[i] + right_subgradient[i]);
      b_low = std::max(b_low, gradient[i] + left_subgradient[i]);
    }
    result.groups[group] = {b_up, b_low};
  }
  return result;
}

Indices Variables::in_group(Indices positions, int group) const {
  const Index second_start = std::ranges::lower_bound(positions, split) - positions.begin();
  return group == 0 ? positions.first(second_start) : positions.subspan(second_start);
}

double Variables::rho(int group) const {
  // A variable within `tolerance` of a bound or of zero is treated as being there. Otherwise one
  // that rounding has left barely free would pin rho to one end of its feasible interval.
  double tolerance = 0;
  for (double value : a) tolerance = std::max(tolerance, 1e-11 * std::abs(value));
  double sum = 0, b_up = std::numeric_limits<double>::infinity(), b_low = -b_up;
  Index n_free = 0;
  for (Index i = group_range(group).begin; i < group_range(group).end; ++i) {
    const double value = std::abs(a[i]) <= tolerance ? 0 : a[i];
    const bool can_increase = value < high[i] - tolerance;
    const bool can_decrease = value > low[i] + tolerance;
    const double right_slope = gradient[i] + (value < 0 ? -epsilon : epsilon),
                 left_slope = gradient[i] + (value > 0 ? epsilon : -epsilon);
    if (can_increase) b_up = std::min(b_up, right_slope);
    if (can_decrease) b_low = std::max(b_low, left_slope);
    if (can_increase && can_decrease && right_slope == left_slope) sum += right_slope, ++n_free;
  }
  if (n_free > 0) return sum / n_free;
  if (std::isinf(b_up)) return std::isinf(b_low) ? 0 : b_low;
  return std::isinf(b_low) ? b_up : b_up / 2 + b_low / 2;
}

Variables Variables::subset(Indices positions) const {
  return {gather(samples, positions),
          gather(a, positions),
          gather(low, positions),
          gather(high, positions),
          gather(gradient, positions),
          gather(right_subgradient, positions),
          gather(left_subgradient, positions),
          std::lower_bound(positions.begin(), positions.end(), split) - positions.begin(),
          epsilon};
}

SparseCoefficients nonzero_coefficients(const Variables& variables) {
  return drop_zero_coefficients(variables.samples, variables.a);
}

SparseCoefficients assign(Variables& variables, Indices positions, std::span<const double> new_a) {
  std::vector<double> differences(positions.size());
  for (std::size_t k = 0; k < positions.size(); ++k)
    differences[k] = new_a[k] - variables.a[positions[k]];
  SparseCoefficients changes =
      drop_zero_coefficients(first_indices(std::ssize(positions)), std::move(differences));
  for (Index& entry : changes.samples) {
    variables.set(positions[entry], new_a[entry]);
    entry = variables.samples[positions[entry]];
  }
  return changes;
}

std::vector<Index> complement(Indices positions, Index size) {
  std::vector<Index> rest(size - positions.size());
  auto out = rest.begin();
  Index next = 0;
  for (Index excluded : positions) {
    while (next < excluded) *out++ = next++;
    ++next;
  }
  while (next < size) *out++ = next++;
  return rest;
}

}  // namespace kc
