// Worst-case bounds on the difference between a kernel value in float32 and in float64. Nothing
// here assumes that rounding errors cancel, because equal terms have equal errors, which add up.
//
// The bound on entry (i, j) is the geometric mean of two numbers, one for each sample, so n numbers
// bound all n^2 entries. By the Cauchy-Schwarz inequality, a sum, a product or a power series with
// coefficients >= 0 of such bounds is bounded by the same expression in each sample's own numbers.
// So the usual rules of error propagation for one number, applied to each sample, hold for all
// entries.
//
// A bound may be infinite or NaN, which means that nothing is known. The bounds do not cover a
// value that has overflowed, so callers check that their results are finite.
#pragma once

#include <limits>
#include <vector>

#include "gram/formula.hpp"

namespace kc {

// One sample's part of the bounds. For two samples with the bounds a and b, the kernel's absolute
// value in either precision is at most sqrt(a.magnitude * b.magnitude), and the two precisions
// differ by at most sqrt(a.error * b.error).
struct EntryBound {
  double magnitude, error;
  // If this is finite for both samples, the float32 value v is in [0, 1], and its error is at most
  // (a.relative + b.relative) v + kUnderflow. Kernel expressions do not propagate it.
  double relative = std::numeric_limits<double>::infinity();
};
using EntryBounds = std::vector<EntryBound>;

// Returns a bound on (1 + u)^count - 1, the relative error of `count` roundings, where u = 2^-24 is
// the unit roundoff of float32. The margin of 1% covers the roundings of float64 itself, both in
// the kernel and in these bounds.
constexpr double roundoff(double count) {
  const double first_order = 1.01 * count * 0x1p-24;
  return first_order < 0.5 ? first_order * (1 + 2 * first_order)
                           : std::numeric_limits<double>::infinity();
}

// A result that underflows is flushed to zero, which is an absolute error below 2^-126. Every step
// is charged this much greater error instead. It covers any number of underflows, and is also a
// lower limit on magnitudes.
constexpr double kUnderflow = 0x1p-50;

// The rules of propagation. Each function takes the bound of a kernel K, or those of K1 and K2, and
// returns the bound of the expression in its comment.

// K after this many more roundings
EntryBound rounded(EntryBound value, double roundings);
// factor K + constant
EntryBound affine(EntryBound value, double factor, double constant);
// a K1 + b K2, for a, b >= 0
EntryBound weighted_sum(double a, EntryBound first, double b, EntryBound second);
// K1 K2
EntryBound product(EntryBound first, EntryBound second);
// K^exponent, for an exponent >= 0
EntryBound power(EntryBound value, double exponent);
// f(x) K(x, z) f(z), where this sample's f is `factor`
EntryBound rescaled(EntryBound value, double factor);
// exp(K(x, z) - s(x) - s(z)), where this sample's s is `shift`
EntryBound exponential(EntryBound value, double shift);

// Describes how a formula's metric is summed over the features.
struct Summation {
  double features;
  double roundings;          // the most roundings that one term can go through
  double typical_roundings;  // the mean over the terms of a typical sample
  double far_threshold;      // the half norm above which the Gaussian may use direct differences
};

// The norm of a sample, after the shift and scaling that packing applies.
struct SampleNorm {
  double squared_norm;
  // The mean number of roundings of its terms, weighted by their squares. By the Cauchy-Schwarz
  // inequality, the number for x.z is then the geometric mean of the two samples' numbers.
  double roundings;
};

// Everything about one sample that the bound of a kernel on vectors may depend on.
struct SampleRounding {
  Summation sum;
  SampleNorm norm;
};

// These are the bounds that a row of the kernel table can name. For a kernel f(r) of a distance, r
// is gamma times the distance. For the squared metric, that distance is the Euclidean one.

// For f(r) with |f| <= 1, |f'| <= 1 and r |f'| <= 1, whose scalar map has an absolute error of at
// most 24 u.
EntryBound decay_bound(const Formula& formula, const SampleRounding& sample);
// For any other f(r) with |f| <= 1 and |f'| <= slope, whose scalar map is equally accurate. A row
// calls it from a lambda that computes the slope.
EntryBound lipschitz_bound(const Formula& formula, const SampleRounding& sample, double slope);
// For r itself or, with the squared metric, for r^2.
EntryBound distance_bound(const Formula& formula, const SampleRounding& sample);
// Each of these is valid only for the kernel that it is named after.
EntryBound linear_bound(const Formula& formula, const SampleRounding& sample);
EntryBound polynomial_bound(const Formula& formula, const SampleRounding& sample);
EntryBound sigmoid_bound(const Formula& formula, const SampleRounding& sample);
EntryBound gaussian_bound(const Formula& formula, const SampleRounding& sample);

// The dense engine computes the Gaussian's exponent as x.z - h - h', with the half norms h = |x|^2
// / 2 and h' = |z|^2 / 2. The error of that is at most this function's value times h + h'.
//
// The dot product and the norms each take `roundings`, plus two for the packed values, and |x.z| <=
// h + h'. Adding the norms takes one rounding, and the subtraction counts as two.
constexpr double expansion_error(double roundings) { return roundoff(2 * roundings + 7); }

}  // namespace kc
