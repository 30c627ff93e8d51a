#include "smo/sigmoid.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

constexpr int kMaxPlattIterations = 100, kMaxPlattBacktracks = 60;
// Newton's method stops when the squared Newton decrement, per unit of weight, is below this.
constexpr double kMinPlattDecrement = 1e-10;

// The decision values and weights of one of the two classes of a pair.
struct PlattClassData {
  const double *values, *weights;
  Index count;
  double target;  // their target probability of being in the pair's first class
};

// The gradient and Hessian of the log loss with respect to the slope and intercept of the logit.
struct PlattDerivatives {
  double slope = 0, intercept = 0, slope_slope = 0, slope_intercept = 0, intercept_intercept = 0;
};

PlattDerivatives platt_derivatives(const std::array<PlattClassData, 2>& classes,
                                   double inverse_scale, double slope, double intercept) {
  PlattDerivatives sums;
  for (const auto& [values, weights, count, target] : classes) {
    for (Index i = 0; i < count; ++i) {
      const double f = values[i] * inverse_scale, logit = slope * f + intercept;
      const double exp_minus_abs = std::exp(-std::abs(logit)),
                   larger_probability = 1 / (1 + exp_minus_abs);
      const double error =
          weights[i] * ((logit > 0 ? 1 : exp_minus_abs) * larger_probability - target);
      const double variance = weights[i] * exp_minus_abs * larger_probability * larger_probability;
      sums.slope += error * f, sums.intercept += error;
      sums.slope_slope += variance * f * f, sums.slope_intercept += variance * f;
      sums.intercept_intercept += variance;
    }
  }
  return sums;
}

// Newton's method with backtracking. The decision values are scaled to a root mean square of 1, and
// the logit is slope * f + intercept, so Platt's A and B have the opposite signs.
void fit_sigmoid(std::array<PlattClassData, 2> classes, double* out) {
  std::array<double, 2> class_weights{};
  double squares = 0, max_abs_value = 0;
  for (int k : {0, 1}) {
    auto& [values, weights, count, target] = classes[k];
    for (Index i = 0; i < count; ++i) {
      class_weights[k] += weights[i], squares += weights[i] * values[i] * values[i];
      if (weights[i] > 0) max_abs_value = std::max(max_abs_value, std::abs(values[i]));
    }
    // Platt's smoothed targets, as if each class had one more sample of each label.
    const double smoothing = 1 / (std::max<double>(class_weights[k], count) + 2);
    target = k == 0 ? 1 - smoothing : smoothing;
  }
  const double total_weight = std::max(class_weights[0] + class_weights[1], 1e-300);
  const double inverse_scale = 1 / std::max(std::sqrt(squares / total_weight), 1e-150);

  double slope = 0, intercept = std::log((class_weights[0] + 1) / (class_weights[1] + 1));
  PlattDerivatives derivatives = platt_derivatives(classes, inverse_scale, slope, intercept);
  for (int steps = 0; steps < kMaxPlattIterations; ++steps) {
    checkpoint();
    const double h11 = derivatives.slope_slope / total_weight + 1e-12,
                 h22 = derivatives.intercept_intercept / total_weight + 1e-12;
    const double h12 = derivatives.slope_intercept / total_weight,
                 g1 = derivatives.slope / total_weight, g2 = derivatives.intercept / total_weight;
    const double determinant = std::max(h11 * h22 - h12 * h12, 1e-300);
    double d1 = (h12 * g2 - h22 * g1) / determinant, d2 = (h12 * g1 - h11 * g2) / determinant;
    if (!(-(d1 * g1 + d2 * g2) > kMinPlattDecrement)) break;
    // Halve the step until the loss is known to have decreased, which needs no evaluation of the
    // loss. It is convex, so it has decreased if it is still decreasing at the end of the step. It
    // has also decreased if no logit changes by more than 1, since its curvature then grows by at
    // most a factor of e.
    for (int halvings = 0;; ++halvings, d1 /= 2, d2 /= 2) {
      derivatives = platt_derivatives(classes, inverse_scale, slope + d1, intercept + d2);
      const double max_logit_change = std::abs(d1) * max_abs_value * inverse_scale + std::abs(d2);
      if (d1 * derivatives.slope + d2 * derivatives.intercept <= 0 || max_logit_change <= 1 ||
          halvings == kMaxPlattBacktracks)
        break;
    }
    slope += d1, intercept += d2;
  }
  out[0] = -slope * inverse_scale, out[1] = -intercept;
}

}  // namespace

void fit_sigmoids(const PairValues& data, Indices first, Indices second, double* out) {
  const Indices starts = data.class_starts;
  const Index count = starts.back();
  const auto values_of = [&](Index label, Index row) {
    return PlattClassData{data.values + row * count + starts[label], data.weights + starts[label],
                          starts[label + 1] - starts[label], 0};
  };
  parallel_ranges(std::ssize(first), 500.0 * count / std::ssize(starts), 1, [&](Range task) {
    for (Index k = task.begin; k < task.end; ++k)
      fit_sigmoid({values_of(first[k], second[k] - 1), values_of(second[k], first[k])},
                  out + 2 * k);
  });
}

}  // namespace kc
