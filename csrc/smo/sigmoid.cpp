#include "smo/sigmoid.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

constexpr int kMaxPlattIterations = 100, kMaxPlattBacktracks = 60;
// Newton's method ends when a step would gain less than this for each unit of weight.
constexpr double kMinPlattDecrement = 1e-10;

// One class's samples in a pair.
struct PlattClassData {
  const double *values, *weights;
  Index count;
  double target;  // the probability of the pair's first class that they should get
};

// Of the loss, by the slope and the shift of the logit.
struct PlattDerivatives {
  double slope = 0, shift = 0, slope_slope = 0, slope_shift = 0, shift_shift = 0;
};

PlattDerivatives platt_derivatives(const std::array<PlattClassData, 2>& classes, double per_scale,
                                   double slope, double shift) {
  PlattDerivatives sums;
  for (const auto& [values, weights, count, target] : classes) {
    for (Index i = 0; i < count; ++i) {
      const double f = values[i] * per_scale, logit = slope * f + shift;
      const double small = std::exp(-std::abs(logit)), large = 1 / (1 + small);
      const double error = weights[i] * ((logit > 0 ? 1 : small) * large - target);
      const double variance = weights[i] * small * large * large;
      sums.slope += error * f, sums.shift += error;
      sums.slope_slope += variance * f * f, sums.slope_shift += variance * f;
      sums.shift_shift += variance;
    }
  }
  return sums;
}

void fit_sigmoid(std::array<PlattClassData, 2> classes, double* out) {
  std::array<double, 2> masses{};
  double squares = 0, largest = 0;
  for (int k : {0, 1}) {
    auto& [values, weights, count, target] = classes[k];
    for (Index i = 0; i < count; ++i) {
      masses[k] += weights[i], squares += weights[i] * values[i] * values[i];
      if (weights[i] > 0) largest = std::max(largest, std::abs(values[i]));
    }
    // Platt's targets: as if each class had one more sample of either label.
    const double doubt = 1 / (std::max<double>(masses[k], count) + 2);
    target = k == 0 ? 1 - doubt : doubt;
  }
  const double mass = std::max(masses[0] + masses[1], 1e-300);
  const double per_scale = 1 / std::max(std::sqrt(squares / mass), 1e-150);

  double slope = 0, shift = std::log((masses[0] + 1) / (masses[1] + 1));
  PlattDerivatives at = platt_derivatives(classes, per_scale, slope, shift);
  for (int steps = 0; steps < kMaxPlattIterations; ++steps) {
    checkpoint();
    const double h11 = at.slope_slope / mass + 1e-12, h22 = at.shift_shift / mass + 1e-12;
    const double h12 = at.slope_shift / mass, g1 = at.slope / mass, g2 = at.shift / mass;
    const double determinant = std::max(h11 * h22 - h12 * h12, 1e-300);
    double d1 = (h12 * g2 - h22 * g1) / determinant, d2 = (h12 * g1 - h11 * g2) / determinant;
    if (!(-(d1 * g1 + d2 * g2) > kMinPlattDecrement)) break;
    // The loss has fallen if it is still falling at the step's end, since it is convex. It has also
    // if no logit moves by more than 1, since its curvature then grows by a factor of e at most.
    for (int halvings = 0;; ++halvings, d1 /= 2, d2 /= 2) {
      at = platt_derivatives(classes, per_scale, slope + d1, shift + d2);
      const double reach = std::abs(d1) * largest * per_scale + std::abs(d2);
      if (d1 * at.slope + d2 * at.shift <= 0 || reach <= 1 || halvings == kMaxPlattBacktracks)
        break;
    }
    slope += d1, shift += d2;
  }
  out[0] = -slope * per_scale, out[1] = -shift;
}

}  // namespace

void fit_sigmoids(const PairValues& data, Indices first, Indices second, double* out) {
  const Indices starts = data.class_starts;
  const Index count = starts.back();
  const auto values_of = [&](Index label, Index line) {
    return PlattClassData{data.values + line * count + starts[label], data.weights + starts[label],
                          starts[label + 1] - starts[label], 0};
  };
  parallel_ranges(std::ssize(first), 500.0 * count / std::ssize(starts), 1, [&](Range task) {
    for (Index k = task.begin; k < task.end; ++k)
      fit_sigmoid({values_of(first[k], second[k] - 1), values_of(second[k], first[k])},
                  out + 2 * k);
  });
}

}  // namespace kc
