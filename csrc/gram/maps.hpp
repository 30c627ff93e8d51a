// The metric and the scalar map of each Form, on vectors. For *_target.cpp files only.
#pragma once

#include "gram/formula.hpp"
#include "simd/math.hpp"

namespace kc {
namespace {

// The map receives x.z.
struct DotProduct {
  using Metric = DotProduct;
  static constexpr bool kIsProduct = true;  // so a feature that is zero adds nothing
  static constexpr bool kExpandsDistance = false;
  template <class V>
  KC_INLINE static V add(V sum, V x, V z) {
    return fma(x, z, sum);
  }
};

// The map receives -|x - z|^2 / 2, found as x.z - (|x|^2 + |z|^2) / 2.
struct ExpandedDistance : DotProduct {
  static constexpr bool kExpandsDistance = true;
};

// These sum direct differences: a root or an absolute value would magnify an expansion's error.
struct DirectDistance {
  static constexpr bool kIsProduct = false, kExpandsDistance = false;
};

struct SquaredDistance : DirectDistance {
  using Metric = SquaredDistance;
  template <class V>
  KC_INLINE static V add(V sum, V x, V z) {
    return fma(x - z, x - z, sum);
  }
};

struct ManhattanDistance : DirectDistance {
  using Metric = ManhattanDistance;
  template <class V>
  KC_INLINE static V add(V sum, V x, V z) {
    return sum + abs(x - z);
  }
};

struct ChiSquaredDistance : DirectDistance {
  using Metric = ChiSquaredDistance;
  template <class V>
  KC_INLINE static V add(V sum, V x, V z) {
    constexpr Lane<V> kLeast = kIsFloat32<V> ? __FLT_MIN__ : __DBL_MIN__;  // makes 0 / 0 zero
    return fma(x - z, (x - z) / max(x + z, splat(kLeast)), sum);
  }
};

template <class T>
struct LinearMap : DotProduct {
  KC_INLINE Vector<T> operator()(Vector<T> dot) const { return dot; }
};

// Degree 0 stands for any degree, given at run time.
template <class T, int Degree>
struct PolynomialMap : DotProduct {
  T gamma, coef0;
  double degree;

  KC_INLINE Vector<T> operator()(Vector<T> dot) const {
    const Vector<T> base = fma(dot, splat(gamma), splat(coef0));
    if constexpr (Degree == 2)
      return base * base;
    else if constexpr (Degree == 3)
      return base * base * base;
    else
      return power(base);
  }

  [[gnu::noinline]] Vector<T> power(Vector<T> base) const {
    Vector<T> result = splat<T>(1);
    if (degree < 0x1p30 && degree == static_cast<int>(degree)) {
      for (int bits = static_cast<int>(degree); bits != 0; bits >>= 1, base *= base) {
        if (bits & 1) result *= base;
      }
    } else {
      for (int lane = 0; lane < kLanes<T>; ++lane) result[lane] = __builtin_pow(base[lane], degree);
    }
    return result;
  }
};

template <class T>
struct SigmoidMap : DotProduct {
  T gamma, coef0;
  KC_INLINE Vector<T> operator()(Vector<T> dot) const {
    return tanh(fma(dot, splat(gamma), splat(coef0)));
  }
};

// The data come scaled by sqrt(2 gamma log2 e).
template <class T>
struct GaussianMap : ExpandedDistance {
  KC_INLINE Vector<T> operator()(Vector<T> t) const { return exp2(min(Vector<T>{}, t)); }
  template <int Count>
  KC_INLINE void together(Vector<T> (&t)[Count]) const {
    exp2_at_most_one(t);
  }
};

// (1 + linear r + square r^2) exp(-r)
template <class T>
struct MaternMap : SquaredDistance {
  T gamma, linear, square;
  KC_INLINE Vector<T> operator()(Vector<T> squares) const {
    const Vector<T> r = min(splat<T>(1e4), sqrt(squares) * gamma);
    const Vector<T> factor = fma(fma(r, splat(square), splat(linear)), r, splat<T>(1));
    return min(splat<T>(1), factor * exp2(r * T(-kLog2E)));
  }
};

template <class T, class Distance>
struct DecayMap : Distance {
  T gamma;
  KC_INLINE Vector<T> operator()(Vector<T> distance) const {
    return exp2(distance * (gamma * T(-kLog2E)));
  }
};

template <class T, class Distance>
struct MinusMap : Distance {
  T gamma;
  KC_INLINE Vector<T> operator()(Vector<T> distance) const { return distance * -gamma; }
};

template <class T, class Use>
void with_map(const Formula& formula, Use use) {
  const T gamma = formula.gamma, coef0 = formula.coef0;
  switch (formula.form) {
    case Form::linear:
      return use(LinearMap<T>{});
    case Form::polynomial:
      if (formula.degree == 2) return use(PolynomialMap<T, 2>{{}, gamma, coef0, 2});
      if (formula.degree == 3) return use(PolynomialMap<T, 3>{{}, gamma, coef0, 3});
      return use(PolynomialMap<T, 0>{{}, gamma, coef0, formula.degree});
    case Form::sigmoid:
      return use(SigmoidMap<T>{{}, gamma, coef0});
    case Form::gaussian:
      return use(GaussianMap<T>{});
    case Form::matern12:
      return use(MaternMap<T>{{}, gamma, 0, 0});
    case Form::matern32:
      return use(MaternMap<T>{{}, gamma, 1, 0});
    case Form::matern52:
      return use(MaternMap<T>{{}, gamma, 1, T(1) / 3});
    case Form::laplacian:
      return use(DecayMap<T, ManhattanDistance>{{}, gamma});
    case Form::chi2:
      return use(DecayMap<T, ChiSquaredDistance>{{}, gamma});
    case Form::additive_chi2:
      return use(MinusMap<T, ChiSquaredDistance>{{}, gamma});
    case Form::minus_manhattan:
      return use(MinusMap<T, ManhattanDistance>{{}, gamma});
    case Form::minus_squared:
      return use(MinusMap<T, SquaredDistance>{{}, gamma * gamma});
  }
}

}  // namespace
}  // namespace kc
