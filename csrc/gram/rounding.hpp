// Worst-case bounds on how far a single-precision kernel value is from the double-precision one.
// Nothing here assumes that rounding errors cancel: equal terms round alike, and do not.
//
// A bound on entry (i, j) is the geometric mean of two numbers, one for each sample. By the
// Cauchy-Schwarz inequality, sums, products and power series with coefficients >= 0 of such bounds
// are bounded by the same expression in each sample's own numbers. So the usual rules for the error
// of one number, applied sample by sample, hold for all entries.
//
// A bound may be infinite or NaN, which promises nothing. Nor is anything promised of a value that
// has overflowed, so callers check that their results are finite.
#pragma once

#include <limits>
#include <vector>

#include "gram/formula.hpp"

namespace kc {

// For two samples with the bounds a and b, the kernel's value in either precision is at most
// sqrt(a.magnitude b.magnitude) in size, and the two differ by at most sqrt(a.error b.error).
struct EntryBound {
  double magnitude, error;
  // Where both samples have this, the single-precision value v is in [0, 1], and is wrong by at
  // most (a.relative + b.relative) v + kUnderflow. No expression passes it on.
  double relative = std::numeric_limits<double>::infinity();
};
using EntryBounds = std::vector<EntryBound>;

// A bound on the relative error of this many roundings, (1 + u)^count - 1, where u = 2^-24.
// The margin of 1% covers double precision's own roundings, in the kernel and in these bounds.
constexpr double roundoff(double count) {
  const double first_order = 1.01 * count * 0x1p-24;
  return first_order < 0.5 ? first_order * (1 + 2 * first_order)
                           : std::numeric_limits<double>::infinity();
}

// What underflows is lost whole, which is below 2^-126 each time. Every step is charged this far
// greater absolute error, which covers any number of underflows and is a floor on magnitudes.
constexpr double kUnderflow = 0x1p-50;

// The value after this many more roundings.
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

// How a formula's metric is summed over the features.
struct Summation {
  double features;
  double roundings;          // that one term can go through
  double typical_roundings;  // the mean for a usual sample
  double far_threshold;      // the half norm beyond which the Gaussian takes direct differences
};

// A sample after the shift and scaling of packing.
struct SampleNorm {
  double squared_norm;
  // The mean of its terms' numbers of roundings, weighted by their squares. By the Cauchy-Schwarz
  // inequality, x.z then has the geometric mean of the two samples' numbers.
  double roundings;
};

// What the bound of a kernel on vectors may depend on.
struct SampleRounding {
  Summation sum;
  SampleNorm norm;
};

// The bounds that a row of the kernel table can name. In those for a kernel f(r) of a distance, r
// is gamma times the distance, which for the squared metric means the Euclidean distance.

// Promises nothing, so that every result is computed or checked in float64. It is always correct.
EntryBound no_bound(const Formula& formula, const SampleRounding& sample);
// For f(r) with |f| <= 1, |f'| <= 1 and r |f'| <= 1, whose map is accurate to 24 roundings of 1.
EntryBound decay_bound(const Formula& formula, const SampleRounding& sample);
// For any other f(r) with |f| <= 1 and |f'| <= slope, whose map is as accurate. A row calls it from
// a lambda that works out the slope.
EntryBound lipschitz_bound(const Formula& formula, const SampleRounding& sample, double slope);
// For r itself or, with the squared metric, for r^2.
EntryBound distance_bound(const Formula& formula, const SampleRounding& sample);
// For these kernels alone.
EntryBound linear_bound(const Formula& formula, const SampleRounding& sample);
EntryBound polynomial_bound(const Formula& formula, const SampleRounding& sample);
EntryBound sigmoid_bound(const Formula& formula, const SampleRounding& sample);
EntryBound gaussian_bound(const Formula& formula, const SampleRounding& sample);

// The Gaussian's exponent x.z - h - h', for the half norms h and h', is wrong by at most this times
// h + h'. The dot product and the norms each take `roundings` and two more for the packed values,
// and |x.z| <= h + h'. Adding the norms takes one rounding, and the subtraction counts as two.
constexpr double expansion_error(double roundings) { return roundoff(2 * roundings + 7); }

}  // namespace kc
