#include "gram/dense/feature_scaling.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "gram/kernel_table.hpp"

namespace kc {
namespace {

// Any point within the data will do as the centre, so this many rows are enough to find one.
constexpr Index kFeatureStatisticsRows = 128;
// Zeros are skipped only for these numbers of features. With fewer, the scalar map takes most of
// the time. With more, a panel does not fit in L2.
constexpr Index kMinFeaturesToSkipZeros = 24, kMaxFeaturesToSkipZeros = 4096;
// The run lengths of the sum over the features. Ending a run costs as much as three features: runs
// of 32 made wide rows a tenth slower. Rows that skip their zeros get longer runs.
constexpr Index kFeatureRunLength = 64, kSparseRowRunLength = 128;

// Returns the cost of one non-zero value of a sparse row, relative to one value in a dense tile.
// Skipping zeros pays when the density is below its inverse. Such a value loads one feature of the
// panel for a single row, which takes longer once the panel outgrows L1.
double sparse_row_value_cost(Index features) { return 3 + std::min(features / 500.0, 1.5); }

struct FeatureStatistics {
  std::vector<double> means, densities;  // a density is the fraction of non-zero values
};

FeatureStatistics estimate_feature_statistics(const DenseMatrix& data) {
  const Index count = std::min(data.rows, kFeatureStatisticsRows), features = data.features;
  FeatureStatistics statistics{std::vector<double>(features), std::vector<double>(features)};
  with_values(data, [&](const auto* values) {
    for (Index i = 0; i < count; ++i) {
      const auto* x = values + i * data.rows / count * features;
      for (Index k = 0; k < features; ++k) {
        statistics.means[k] += x[k] * (1.0 / count);
        statistics.densities[k] += x[k] != 0 ? 1.0 / count : 0;
      }
    }
  });
  return statistics;
}

// Returns each feature's median over nine rows. Unlike a mean, it is not moved by an outlier.
std::vector<double> estimate_feature_medians(const DenseMatrix& data) {
  std::vector<double> medians(data.features);
  std::array<double, 9> column;
  with_values(data, [&](const auto* values) {
    for (Index k = 0; data.rows > 0 && k < data.features; ++k) {
      for (Index i = 0; i < 9; ++i) column[i] = values[i * data.rows / 9 * data.features + k];
      std::ranges::nth_element(column, column.begin() + 4);
      medians[k] = column[4];
    }
  });
  return medians;
}

}  // namespace

double FeatureScaling::roundings(Index nonzeros) const {
  const Index runs = ceil_div(std::ssize(scales), run_length);
  return std::clamp<Index>(nonzeros, 1, run_length) + std::min(runs - 1, kRunsPerGroup + 1);
}

std::vector<double> FeatureScaling::roundings_by_feature() const {
  std::vector<double> counts(scales.size());
  for (Index k = 0; k < std::ssize(counts); ++k) {
    const Range feature_run = piece({0, std::ssize(counts)}, run_length, k / run_length);
    counts[k] = roundings(std::min(feature_run.size(), feature_run.end - k + 1));
  }
  return counts;
}

double FeatureScaling::typical_roundings() const {
  const Index features = std::ssize(scales), half_run = std::min(features, run_length) / 2 + 2;
  const Index nonzeros =
      static_cast<Index>(1.5 * relative_cost / sparse_row_value_cost(features) * features);
  return roundings(skips_zeros() ? std::min(nonzeros, half_run) : half_run);
}

FeatureScaling choose_scaling(Formula& formula, const DenseMatrix& data) {
  const Index features = data.features;
  FeatureScaling scaling{std::vector<double>(features, 0), std::vector<double>(features, 1)};
  scaling.run_length = kFeatureRunLength;
  const bool gaussian = row_of(formula).expands_distance;
  if (!gaussian && metric_of(formula) != Metric::dot) {
    // Move gamma's power of two into the data, which is exact. It brings the distances that matter
    // near 1, whatever the data's units.
    int exponent = 0;
    formula.gamma = std::frexp(formula.gamma, &exponent);
    scaling.scales.assign(features, std::ldexp(1.0, exponent));
    if (formula.gammas == nullptr) return scaling;
    // Per-feature scales round the values, which would lose the digits of a feature with a large
    // offset. So the data are centred first.
    scaling.centre = estimate_feature_medians(data);
    for (Index k = 0; k < features; ++k) scaling.scales[k] *= std::sqrt(formula.gammas[k]);
    return scaling;
  }
  const FeatureStatistics statistics = estimate_feature_statistics(data);
  const double density =
      std::accumulate(statistics.densities.begin(), statistics.densities.end(), 0.0) / features;
  if (features >= kMinFeaturesToSkipZeros && features <= kMaxFeaturesToSkipZeros)
    scaling.relative_cost = std::min(1.0, sparse_row_value_cost(features) * density);
  if (scaling.skips_zeros()) scaling.run_length = kSparseRowRunLength;
  for (Index k = 0; gaussian && k < features; ++k) {
    // Centring would fill in the zeros, and a feature that is often zero has no large offset.
    if (!scaling.skips_zeros() || statistics.densities[k] > 0.9)
      scaling.centre[k] = statistics.means[k];
    scaling.scales[k] = std::sqrt(formula.gammas ? formula.gammas[k] : formula.gamma) *
                        std::sqrt(2 * std::numbers::log2e);
  }
  return scaling;
}

}  // namespace kc
