#include "gram/rounding.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace kc {
namespace {

// The errors of 2^t and of tanh in simd/math.hpp, in units of one rounding.
constexpr double kExp2Roundings = 8, kTanhRoundings = 20;
// The roundings in a kernel of a distance besides those of the sum over the features: each term, a
// square root, the constants, Matern's polynomial and 2^t.
constexpr double kDistanceRoundings = 32;

EntryBound with_added_error(EntryBound value, double error) {
  return {value.magnitude + error, value.error + error};
}

// Multiplying by a constant that underflows loses up to 2^-126 times the value.
double underflow_error(EntryBound value) { return kUnderflow * value.magnitude; }

// The absolute values of the terms of x.z add up to at most |x| |z|. Packing rounds both factors of
// each term, which adds two roundings.
EntryBound dot_product_bound(SampleNorm sample) {
  const EntryBound unrounded{sample.squared_norm, 0};
  return with_added_error(rounded(unrounded, sample.roundings + 2), underflow_error(unrounded));
}

// Returns one sample's part of EntryBound::relative. An error of d in the exponent multiplies the
// value by 2^d, and 2^d - 1 < 1.01 ln(2) d for d <= 0.02. Each of the two samples is charged the
// error due to its own half norm, and half of the error of evaluating 2^t.
double gaussian_relative_error(const Summation& sum, double half_norm) {
  const double exponent_error = expansion_error(sum.roundings) * half_norm;
  if (!(exponent_error <= 0.01)) return std::numeric_limits<double>::infinity();
  return 1.01 * (std::numbers::ln2 * exponent_error + roundoff(kExp2Roundings + 2) / 2);
}

// Returns a bound L on the sample's distance from zero. That is its 2-norm for the squared metric.
// For the Manhattan and chi-squared distances it is its 1-norm, which is at most sqrt(features)
// times the 2-norm.
double distance_from_origin(const Formula& formula, const SampleRounding& sample) {
  const double factor = metric_of(formula) == Metric::squared ? 1 : sample.sum.features;
  return std::sqrt(factor * sample.norm.squared_norm);
}

// Bounds gamma x.z + coef0.
EntryBound affine_dot_product_bound(const Formula& formula, const SampleRounding& sample) {
  return affine(dot_product_bound(sample.norm), formula.gamma, formula.parameters[0]);
}

}  // namespace

EntryBound rounded(EntryBound value, double roundings) {
  return with_added_error(value, roundoff(roundings) * value.magnitude + kUnderflow);
}

// There are three roundings, because the constants are rounded too, and the product and the sum may
// not be fused.
EntryBound affine(EntryBound value, double factor, double constant) {
  const EntryBound unrounded{std::abs(factor) * value.magnitude + std::abs(constant),
                             std::abs(factor) * value.error};
  return with_added_error(rounded(unrounded, 3), underflow_error(value));
}

EntryBound weighted_sum(double a, EntryBound first, double b, EntryBound second) {
  const EntryBound left = affine(first, a, 0), right = affine(second, b, 0);
  return {left.magnitude + right.magnitude, left.error + right.error};
}

EntryBound product(EntryBound first, EntryBound second) {
  const double error = first.error * second.magnitude + first.magnitude * second.error;
  return rounded({first.magnitude * second.magnitude, error}, 1);
}

// For p > 1 the error follows from the mean value theorem. For p < 1 it follows from |a^p - b^p| <=
// |a - b|^p. Repeated squaring accumulates p - 1 roundings, and the library's pow one.
EntryBound power(EntryBound value, double exponent) {
  if (exponent == 0) return {1, 0};
  if (exponent == 1) return value;
  const double square = value.magnitude * value.magnitude;  // std::pow would slow a prediction
  const double magnitude = exponent == 2   ? square
                           : exponent == 3 ? square * value.magnitude
                                           : std::pow(value.magnitude, exponent);
  const double error = exponent > 1 ? exponent * value.error * (magnitude / value.magnitude)
                                    : std::pow(value.error, exponent);
  return rounded({magnitude, error}, std::ceil(exponent));
}

// The two factors are rounded, then their product, then the result. Any of these may underflow.
EntryBound rescaled(EntryBound value, double factor) {
  const double square = factor * factor;
  const EntryBound unrounded{square * value.magnitude, square * value.error};
  return with_added_error(rounded(unrounded, 4), (1 + square) * underflow_error(value));
}

// A geometric mean is at most the arithmetic mean, so exp(K) is at most the geometric mean of the
// two samples' exp(magnitude). An absolute error in the exponent becomes an error relative to that.
// The rounding errors of the shifts s and s' are proportional to |s| + |s'|, which is at most
// sqrt((1 + s^2) (1 + s'^2)).
EntryBound exponential(EntryBound value, double shift) {
  const double exponent_error = roundoff(5) * (value.magnitude + 1 + shift * shift);
  const double magnitude = std::exp(value.magnitude + exponent_error - 2 * shift);
  return rounded({magnitude, magnitude * (value.error + exponent_error)}, kExp2Roundings);
}

// Since r |f'| <= 1, a relative error in r changes the value by no more than that error. Rounding
// the samples as they are packed changes the distance by a relative error, plus 2 u times the
// smaller of their distances from zero (4 u for chi-squared).
EntryBound decay_bound(const Formula& formula, const SampleRounding& sample) {
  return {1, roundoff(sample.sum.roundings + kDistanceRoundings) +
                 roundoff(5) * formula.gamma * distance_from_origin(formula, sample)};
}

// The error of r is proportional to gamma (L + L'), where L and L' are the samples' distances from
// zero. It splits into a factor for each sample because a + b <= sqrt((1 + a^2) (1 + b^2)).
EntryBound lipschitz_bound(const Formula& formula, const SampleRounding& sample, double slope) {
  const double scaled_length = formula.gamma * distance_from_origin(formula, sample);
  const double distance_error =
      roundoff(sample.sum.roundings + 12) * (1 + scaled_length * scaled_length);
  return {1, roundoff(kDistanceRoundings) + slope * distance_error};
}

// By the triangle inequality a distance is at most L + L', the sum of the samples' distances from
// zero, and L + L' <= sqrt((1 + L^2) (1 + L'^2)).
EntryBound distance_bound(const Formula& formula, const SampleRounding& sample) {
  const double length = distance_from_origin(formula, sample);
  const double exponent = metric_of(formula) == Metric::squared ? 2 : 1;
  const double magnitude = std::pow(formula.gamma * (1 + length * length), exponent);
  return rounded({magnitude, 0}, sample.sum.roundings + kDistanceRoundings);
}

EntryBound linear_bound(const Formula&, const SampleRounding& sample) {
  return dot_product_bound(sample.norm);
}

EntryBound polynomial_bound(const Formula& formula, const SampleRounding& sample) {
  return power(affine_dot_product_bound(formula, sample), formula.parameters[1]);
}

// The slope of tanh is at most 1.
EntryBound sigmoid_bound(const Formula& formula, const SampleRounding& sample) {
  return rounded({1, affine_dot_product_bound(formula, sample).error}, kTanhRoundings);
}

// Let h <= h' be the two half norms, and y = (sqrt(h') - sqrt(h))^2. The kernel value is at most
// 2^-y, so an error of e (h + h') in its exponent changes it by at most ln(2) e (h + h') 2^-y, and
// (h + h') 2^-y <= 2 h + 0.8. When both samples are far, the tiles recompute inaccurate entries
// (see DensePacked::compute_log_error_bounds), which limits the error to that of h = far_threshold
// + 1. The second-order terms are within the margin of `roundoff`, since e times far_threshold is
// tiny.
//
// The relative error e counts the roundings of the dot product, those of the norms, and one for
// adding the norms. For the norms, the greater of the two samples' counts r and r' applies. For any
// c, max(r, r') is at most the geometric mean of max(c, r^2 / c) and max(c, r'^2 / c), and we take
// the typical count as c. Packing changes the distance D by at most u (|x| + |z|), and so the
// exponent by at most u (h + h' + D^2). That is one more rounding in e, and one rounding of the
// value. The final subtraction is another rounding of the value.
EntryBound gaussian_bound(const Formula&, const SampleRounding& rounding) {
  const auto& [sum, sample] = rounding;
  const double half_norm = sample.squared_norm / 2;
  const double capped_half_norm =
      half_norm <= sum.far_threshold ? half_norm : sum.far_threshold + 1;
  const double norm_roundings =
      std::max(sum.typical_roundings, sample.roundings * sample.roundings / sum.typical_roundings);
  const double e = roundoff(sample.roundings + norm_roundings + 2);
  return {1, std::numbers::ln2 * e * (2 * capped_half_norm + 0.8) + roundoff(kExp2Roundings + 2),
          gaussian_relative_error(sum, half_norm)};
}

}  // namespace kc
