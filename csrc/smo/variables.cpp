#include "smo/variables.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kc {
namespace {
constexpr double kBlockedSubgradient = std::numeric_limits<double>::infinity();

// It has no branch on the data, which would be mispredicted.
Changes drop_zero_coefficients(std::vector<Index> samples, std::vector<double> amounts) {
  std::size_t count = 0;
  for (std::size_t k = 0; k < amounts.size(); ++k) {
    const double amount = amounts[k];
    samples[count] = samples[k], amounts[count] = amount;
    count += amount != 0;
  }
  samples.resize(count), amounts.resize(count);
  return {std::move(samples), std::move(amounts)};
}

}  // namespace

double Levels::gap() const {
  return std::max(groups[0].top - groups[0].low, groups[1].top - groups[1].low);
}

void Variables::set(Index i, double value) {
  a[i] = value;
  rise[i] = value < high[i] ? (value < 0 ? -epsilon : epsilon) : kBlockedSubgradient;
  fall[i] = value > low[i] ? (value > 0 ? epsilon : -epsilon) : -kBlockedSubgradient;
}

void Variables::add_to_gradient(std::span<const double> terms) {
  for (Index i = 0; i < size(); ++i) gradient[i] += terms[i];
}

Levels Variables::levels() const {
  Levels result;
  for (int which : {0, 1}) {
    const Range part = group(which);
    result.groups[which] =
        routines<ScanRoutines>().extremes(gradient.data() + part.begin, rise.data() + part.begin,
                                          fall.data() + part.begin, part.size());
  }
  return result;
}

double Variables::level(int which) const {
  // A variable that rounding has left just off an end would pin the level to one side of its range.
  double near = 0;
  for (double value : a) near = std::max(near, 1e-11 * std::abs(value));
  double sum = 0, lowest = std::numeric_limits<double>::infinity(), top = -lowest;
  Index free = 0;
  for (Index i = group(which).begin; i < group(which).end; ++i) {
    const double value = std::abs(a[i]) <= near ? 0 : a[i];
    const bool rises = value<high[i] - near, falls = value> low[i] + near;
    const double up = gradient[i] + (value < 0 ? -epsilon : epsilon),
                 down = gradient[i] + (value > 0 ? epsilon : -epsilon);
    if (rises) lowest = std::min(lowest, up);
    if (falls) top = std::max(top, down);
    if (rises && falls && up == down) sum += up, ++free;
  }
  if (free > 0) return sum / free;
  if (std::isinf(lowest)) return std::isinf(top) ? 0 : top;
  return std::isinf(top) ? lowest : lowest / 2 + top / 2;
}

Variables Variables::subset(Indices positions) const {
  return {gather(samples, positions),
          gather(a, positions),
          gather(low, positions),
          gather(high, positions),
          gather(gradient, positions),
          gather(rise, positions),
          gather(fall, positions),
          std::lower_bound(positions.begin(), positions.end(), split) - positions.begin(),
          epsilon};
}

Changes support(const Variables& variables) {
  return drop_zero_coefficients(variables.samples, variables.a);
}

Changes assign(Variables& variables, Indices positions, std::span<const double> values) {
  std::vector<double> amounts(positions.size());
  for (std::size_t k = 0; k < positions.size(); ++k)
    amounts[k] = values[k] - variables.a[positions[k]];
  Changes changes =
      drop_zero_coefficients(first_indices(std::ssize(positions)), std::move(amounts));
  for (Index& entry : changes.samples) {
    variables.set(positions[entry], values[entry]);
    entry = variables.samples[positions[entry]];
  }
  return changes;
}

std::vector<Index> complement(Indices positions, Index size) {
  std::vector<Index> rest(size - positions.size());
  auto out = rest.begin();
  Index next = 0;
  for (Index taken : positions) {
    while (next < taken) *out++ = next++;
    ++next;
  }
  while (next < size) *out++ = next++;
  return rest;
}

}  // namespace kc
