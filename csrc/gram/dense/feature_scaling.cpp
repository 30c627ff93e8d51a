#include "gram/dense/feature_scaling.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "gram/kernel_table.hpp"

namespace kc {
namespace {

// Any point amid the data serves as the centre, so a few rows find one.
constexpr Index kCentreSample = 128;
// With fewer features the scalar map takes most of the time; with more, a panel does not fit in L2.
constexpr Index kMinListedFeatures = 24, kMaxListedFeatures = 4096;
// Ending a run costs as much as three features: runs of 32 made wide rows a tenth slower. Rows that
// skip their zeros get longer ones.
constexpr Index kRun = 64, kListedRun = 128;

// A listed value costs as much as this many in a full tile, so rows are listed below its inverse.
// It loads a line of the panel for one row alone, which takes longer once the panel outgrows L1.
double listed_cost(Index features) { return 3 + std::min(features / 500.0, 1.5); }

struct Survey {
  std::vector<double> means, densities;  // by feature
};

Survey survey(const DenseMatrix& data) {
  const Index count = std::min(data.rows, kCentreSample), features = data.features;
  Survey found{std::vector<double>(features), std::vector<double>(features)};
  with_values(data, [&](const auto* values) {
    for (Index i = 0; i < count; ++i) {
      const auto* x = values + i * data.rows / count * features;
      for (Index k = 0; k < features; ++k) {
        found.means[k] += x[k] * (1.0 / count);
        found.densities[k] += x[k] != 0 ? 1.0 / count : 0;
      }
    }
  });
  return found;
}

// Of a few rows, by feature. An outlier does not move them.
std::vector<double> medians(const DenseMatrix& data) {
  std::vector<double> found(data.features);
  std::array<double, 9> column;
  with_values(data, [&](const auto* values) {
    for (Index k = 0; data.rows > 0 && k < data.features; ++k) {
      for (Index i = 0; i < 9; ++i) column[i] = values[i * data.rows / 9 * data.features + k];
      std::ranges::nth_element(column, column.begin() + 4);
      found[k] = column[4];
    }
  });
  return found;
}

}  // namespace

double FeatureScaling::roundings(Index nonzeros) const {
  const Index runs = ceil_div(std::ssize(scales), run);
  return std::clamp<Index>(nonzeros, 1, run) + std::min(runs - 1, kRunsPerGroup + 1);
}

std::vector<double> FeatureScaling::roundings_by_feature() const {
  std::vector<double> counts(scales.size());
  for (Index k = 0; k < std::ssize(counts); ++k) {
    const Range own = piece({0, std::ssize(counts)}, run, k / run);
    counts[k] = roundings(std::min(own.size(), own.end - k + 1));
  }
  return counts;
}

double FeatureScaling::usual_roundings() const {
  const Index features = std::ssize(scales), half_run = std::min(features, run) / 2 + 2;
  const Index listed = static_cast<Index>(1.5 * work / listed_cost(features) * features);
  return roundings(lists_nonzeros() ? std::min(listed, half_run) : half_run);
}

FeatureScaling choose_scaling(Formula& formula, const DenseMatrix& data) {
  const Index features = data.features;
  FeatureScaling scaling{std::vector<double>(features, 0), std::vector<double>(features, 1)};
  scaling.run = kRun;
  const bool gaussian = row_of(formula).expands_distance;
  if (!gaussian && metric_of(formula) != Metric::dot) {
    // A power of two brings the distances that matter near 1, whatever the data's units.
    int exponent = 0;
    formula.gamma = std::frexp(formula.gamma, &exponent);
    scaling.scales.assign(features, std::ldexp(1.0, exponent));
    if (formula.gammas == nullptr) return scaling;
    // Other scales round the values, which would lose the digits of a feature with an offset.
    scaling.centre = medians(data);
    for (Index k = 0; k < features; ++k) scaling.scales[k] *= std::sqrt(formula.gammas[k]);
    return scaling;
  }
  const Survey found = survey(data);
  const double density =
      std::accumulate(found.densities.begin(), found.densities.end(), 0.0) / features;
  if (features >= kMinListedFeatures && features <= kMaxListedFeatures)
    scaling.work = std::min(1.0, listed_cost(features) * density);
  if (scaling.lists_nonzeros()) scaling.run = kListedRun;
  for (Index k = 0; gaussian && k < features; ++k) {
    // Centring would fill in the zeros, and a feature that is often zero has no great offset.
    if (!scaling.lists_nonzeros() || found.densities[k] > 0.9) scaling.centre[k] = found.means[k];
    scaling.scales[k] = std::sqrt(formula.gammas ? formula.gammas[k] : formula.gamma) *
                        std::sqrt(2 * std::numbers::log2e);
  }
  return scaling;
}

}  // namespace kc
