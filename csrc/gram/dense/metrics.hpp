// The metrics of the dense engine. Each one's `add` adds the term of one feature to a sum. For
// *_target.cpp files only.
#pragma once

#include "gram/formula.hpp"
#include "simd/vector.hpp"

namespace kc {
namespace {

// The sum is x.z.
struct DotProduct {
  using Term = DotProduct;
  static constexpr Metric kMetric = Metric::dot;
  static constexpr double kFeatureCost = 1;
  // The term is a product, so a feature that is zero adds nothing and may be skipped.
  static constexpr bool kIsProduct = true;
  static constexpr bool kExpandsDistance = false;
  template <class V>
  KC_INLINE static V add(V sum, V x, V z) {
    return fma(x, z, sum);
  }
};

// The sum is -|x - z|^2 / 2, computed by the norm expansion x.z - (|x|^2 + |z|^2) / 2 on data that
// are scaled by sqrt(2 gamma log2(e)). An entry in which the expansion cancels is recomputed only
// if its Gaussian would be inaccurate, so no other kernel may use this metric.
struct GaussianExponent : DotProduct {
  static constexpr Metric kMetric = Metric::squared;
  static constexpr bool kExpandsDistance = true;
};

// The base of the metrics that sum direct differences. They cannot use the norm expansion, because
// a square root or an absolute value would magnify its error.
struct DirectDistance {
  static constexpr bool kIsProduct = false, kExpandsDistance = false;
};

// The sum is |x - z|^2.
struct SquaredDistance : DirectDistance {
  using Term = SquaredDistance;
  static constexpr Metric kMetric = Metric::squared;
  static constexpr double kFeatureCost = 2;
  template <class V>
  KC_INLINE static V add(V sum, V x, V z) {
    return fma(x - z, x - z, sum);
  }
};

// The sum is sum_k |x_k - z_k|.
struct ManhattanDistance : DirectDistance {
  using Term = ManhattanDistance;
  static constexpr Metric kMetric = Metric::manhattan;
  static constexpr double kFeatureCost = 2;
  template <class V>
  KC_INLINE static V add(V sum, V x, V z) {
    return sum + abs(x - z);
  }
};

// The sum is sum_k (x_k - z_k)^2 / (x_k + z_k).
struct ChiSquaredDistance : DirectDistance {
  using Term = ChiSquaredDistance;
  static constexpr Metric kMetric = Metric::chi_squared;
  static constexpr double kFeatureCost = 8;
  template <class V>
  KC_INLINE static V add(V sum, V x, V z) {
    constexpr Lane<V> kTiny = kIsFloat32<V> ? __FLT_MIN__ : __DBL_MIN__;  // makes 0 / 0 zero
    return fma(x - z, (x - z) / max(x + z, splat(kTiny)), sum);
  }
};

}  // namespace
}  // namespace kc
