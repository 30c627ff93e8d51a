#include "smo/vote.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kc {
namespace {

constexpr Index kUndecided = -1;
// With fewer queries, a second pass over the support vectors costs more than the first one saves.
constexpr Index kLeastToScreen = 256;

// Finds the winners among `width` queries, given sums[pair width + query]. A decision value within
// bounds[pair] sizes[query] of zero could go either way. With no bounds, the values are exact.
void tally(const double* sums, Index width, Index classes, const double* intercepts,
           const double* bounds, const double* sizes, Index* winners) {
  std::vector<double> sure(classes * width), possible(classes * width, classes - 1);
  const std::vector<double> zeros(bounds ? 0 : width);
  if (!bounds) sizes = zeros.data();
  for (Index i = 0, pair = 0; i < classes; ++i) {
    for (Index j = i + 1; j < classes; ++j, ++pair, sums += width) {
      const double intercept = intercepts[pair], bound = bounds ? bounds[pair] : 0;
      double* __restrict sure_i = &sure[i * width], * __restrict possible_i = &possible[i * width];
      double* __restrict sure_j = &sure[j * width], * __restrict possible_j = &possible[j * width];
      for (Index q = 0; q < width; ++q) {
        const double value = sums[q] + intercept, error = bound * sizes[q];
        const double for_i = value > error ? 1 : 0, for_j = value <= -error ? 1 : 0;
        sure_i[q] += for_i, possible_j[q] -= for_i;
        sure_j[q] += for_j, possible_i[q] -= for_j;
      }
    }
  }
  for (Index q = 0; q < width; ++q) {
    Index best = 0;
    for (Index c = 1; c < classes; ++c) {
      if (sure[c * width + q] > sure[best * width + q]) best = c;
    }
    bool settled = true;
    for (Index c = 0; c < classes; ++c) {
      settled &= c == best || possible[c * width + q] + (c < best) <= sure[best * width + q];
    }
    winners[q] = settled ? best : kUndecided;
  }
}

}  // namespace

std::vector<double> error_bounds(const Rounding& support, const Coefficients& coefficients) {
  const double relative = support.relative + 2 * std::numeric_limits<float>::epsilon();
  const Index count = std::ssize(support.sizes);
  std::vector<double> bounds(coefficients.outputs);
  for (Index s = 0; s + 1 < std::ssize(coefficients.segment_starts); ++s) {
    for (Index line = 0; line < coefficients.lines; ++line) {
      double weight = 0;
      for (Index i = coefficients.segment_starts[s]; i < coefficients.segment_starts[s + 1]; ++i) {
        weight += std::abs(coefficients.values[line * count + i]) * support.sizes[i];
      }
      bounds[coefficients.targets[s * coefficients.lines + line]] += relative * weight;
    }
  }
  // What underflows in single precision is lost whole.
  for (double& bound : bounds) bound += 1e-15;
  return bounds;
}

void vote(const Operator& op, Indices support, Index queries, const Coefficients& coefficients,
          const double* intercepts, Index* winners) {
  const Index classes = std::ssize(coefficients.segment_starts) - 1;
  const Selection rows{Side::right, support};
  std::vector<Index> open = first_indices(queries);
  if (op.is_coarse_faster() && queries >= kLeastToScreen) {
    const Selection all{Side::left, open};
    const std::vector<double> bounds = error_bounds(op.coarse->rounding(rows), coefficients);
    const std::vector<double> sizes = op.coarse->rounding(all).sizes;
    for_sums(*op.coarse, rows, all, coefficients, [&](Range part, const double* sums) {
      if (is_finite({sums, sums + coefficients.outputs * part.size()})) {
        tally(sums, part.size(), classes, intercepts, bounds.data(), &sizes[part.begin],
              winners + part.begin);
      } else {
        std::fill_n(winners + part.begin, part.size(), kUndecided);
      }
    });
    std::erase_if(open, [&](Index query) { return winners[query] != kUndecided; });
  }
  if (open.empty()) return;
  for_sums(*op.exact, rows, {Side::left, open}, coefficients, [&](Range part, const double* sums) {
    require_finite(sums, coefficients.outputs * part.size());
    std::vector<Index> found(part.size());
    tally(sums, part.size(), classes, intercepts, nullptr, nullptr, found.data());
    for (Index q = 0; q < part.size(); ++q) winners[open[part.begin + q]] = found[q];
  });
}

}  // namespace kc
