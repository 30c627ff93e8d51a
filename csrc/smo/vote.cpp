#include "smo/vote.hpp"

#include <algorithm>

#include "gram/sum_error.hpp"

namespace kc {
namespace {

constexpr Index kUndecided = -1;
// With fewer queries, a second pass over the support vectors costs more than the first one saves.
constexpr Index kLeastToScreen = 256;
// Decision values are 1 on the margin. At this error, half of the queries of a noisy problem were
// left open, which is where screening stops paying.
constexpr double kGreatestUsefulError = 0.75;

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

double mean_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / std::ssize(values);
}

// Finds the winners that single precision is sure of, and leaves the others as they are.
void screen(const Gram<float>& gram, Selection support, Selection queries,
            const Coefficients& coefficients, const double* intercepts, Index* winners) {
  const std::vector<double> of_support = factors_of(gram.bounds(support), sum_factor);
  const std::vector<double> errors = output_errors(of_support, coefficients);
  if (!(mean_of(errors) * mean_of(of_support) < kGreatestUsefulError)) return;
  const std::vector<double> of_queries = factors_of(gram.bounds(queries), sum_factor);
  const Index classes = std::ssize(coefficients.segment_starts) - 1;
  for_sums(gram, support, queries, coefficients, [&](Range part, const double* sums) {
    if (!is_finite({sums, sums + coefficients.outputs * part.size()})) return;
    tally(sums, part.size(), classes, intercepts, errors.data(), &of_queries[part.begin],
          winners + part.begin);
  });
}

}  // namespace

void vote(const Operator& op, Indices support, Index queries, const Coefficients& coefficients,
          const double* intercepts, Index* winners) {
  const Index classes = std::ssize(coefficients.segment_starts) - 1;
  const Selection rows{Side::right, support};
  std::vector<Index> open = first_indices(queries);
  if (op.is_coarse_faster() && queries >= kLeastToScreen) {
    std::fill_n(winners, queries, kUndecided);
    screen(*op.coarse, rows, {Side::left, open}, coefficients, intercepts, winners);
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
