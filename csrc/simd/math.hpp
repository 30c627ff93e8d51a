// Elementary functions on vectors. 2^t is accurate to 3 units in the last place, log2(1 + t) and
// sin(pi x) to 4, and tanh to 8. NaN stays NaN, 2^0 is exactly 1, and 2^t is at most 1 for t <= 0.
#pragma once

#include "simd/vector.hpp"

namespace kc {
namespace {

constexpr double kLog2E = 1.4426950408889634, kPi = 3.141592653589793;

// Evaluates a polynomial, highest power first, on several vectors by Horner's rule. It takes each
// step for all the vectors before the next step. One evaluation is a chain of dependent products,
// and a processor's out-of-order window is too short to overlap whole chains by itself.
template <class V, int Count, int N>
KC_INLINE void horner(const V (&r)[Count], const double (&coefficients)[N], V (&sums)[Count]) {
  KC_UNROLL for (int i = 0; i < Count; ++i) sums[i] = splat<Lane<V>>(coefficients[0]);
  KC_UNROLL for (int k = 1; k < N; ++k) {
    KC_UNROLL for (int i = 0; i < Count; ++i) {
      sums[i] = fma(sums[i], r[i], splat<Lane<V>>(coefficients[k]));
    }
  }
}

// Approximates the difference quotient (2^r - 1) / r for |r| <= 1/2. The fitted polynomials give
// 2^r a relative error of 9e-8 for float32, and 8e-18 for float64.
template <class V, int Count>
KC_INLINE void exp2_quotients(const V (&r)[Count], V (&quotients)[Count]) {
  constexpr double kFloat32[] = {0.001326472909560551, 0.00967151263983727, 0.05550733737247343,
                                 0.24022242085495424, 0.6931469776025198};
  constexpr double kFloat64[] = {
      4.4549605981865186e-10, 7.072585949269223e-09, 1.0178062445845774e-07, 1.321544258792169e-06,
      1.525273382983612e-05,  0.0001540353044173605, 0.0013333558146416936,  0.009618129107606888,
      0.0555041086648216,     0.24022650695910097,   0.6931471805599453};
  if constexpr (kIsFloat32<V>)
    horner(r, kFloat32, quotients);
  else
    horner(r, kFloat64, quotients);
}

template <class V>
KC_INLINE V exp2_quotient(V r) {
  V quotient[1];
  exp2_quotients({r}, quotient);
  return quotient[0];
}

template <class V>
constexpr Lane<V> kBias = kIsFloat32<V> ? 127 : 1023;
template <class V>
constexpr int kMantissaBits = kIsFloat32<V> ? 23 : 52;

// Range reduction: returns 2^n and sets r, where t = n + r and n is the nearest integer. It
// requires t <= kBias + 1. At the ends of the exponent's range, 2^n is 0 or infinity.
template <class V>
KC_INLINE V split_exponent(V t, V& r) {
  using T = Lane<V>;
  // Adding this rounds t, and leaves the biased exponent in the lowest bits.
  constexpr T kShifter = T(1.5) * T(LaneBits<V>{1} << kMantissaBits<V>) + kBias<V>;
  t = max(splat<T>(-kBias<V>), t);
  const V shifted = t + kShifter;
  r = t - (shifted - kShifter);
  return (V)((Bits<V>)shifted << kMantissaBits<V>);
}

template <class V>
KC_INLINE V exp2(V t) {
  const V one = splat<Lane<V>>(1);
#ifdef __AVX512F__
  if constexpr (kIsFloat32<V>) {
    const V r = _mm512_reduce_ps(t, _MM_FROUND_NO_EXC);
    return _mm512_scalef_ps(fma(exp2_quotient(r), r, one), t - r);
  } else {
    // A table of 2^(j/16) in two registers leaves |r| <= 1/32, which halves the polynomial.
    constexpr V kLow = {1.0,
                        1.0442737824274138,
                        1.0905077326652577,
                        1.1387886347566916,
                        1.189207115002721,
                        1.241857812073484,
                        1.2968395546510096,
                        1.3542555469368927};
    constexpr V kHigh = {1.4142135623730951, 1.4768261459394993, 1.5422108254079407,
                         1.6104903319492543, 1.681792830507429,  1.7562521603732995,
                         1.8340080864093424, 1.9152065613971474};
    constexpr double kQuotient[] = {0.00015403723980749256, 0.0013333781576784268,
                                    0.009618129106919537,   0.0555041086566393,
                                    0.24022650695910075,    0.6931471805599457};
    const V r = _mm512_reduce_pd(t, 4 << 4 | _MM_FROUND_NO_EXC);
    const V table = _mm512_permutex2var_pd(kLow, (__m512i)(t + 0x1.8p48), kHigh);
    V quotient[1];
    horner({r}, kQuotient, quotient);
    return _mm512_scalef_pd(table * fma(quotient[0], r, one), t - r);
  }
#else
  V r;
  const V power = split_exponent(min(splat(kBias<V> + 1), t), r);
  return power * fma(exp2_quotient(r), r, one);
#endif
}

// Replaces each t by exp2(min(0, t)). The results are bit-identical to those of `exp2`.
template <class V, int Count>
KC_INLINE void exp2_at_most_one(V (&t)[Count]) {
#ifdef __AVX512F__
  KC_UNROLL for (int i = 0; i < Count; ++i) t[i] = exp2(min(V{}, t[i]));
#else
  V r[Count], quotients[Count];
  KC_UNROLL for (int i = 0; i < Count; ++i) t[i] = split_exponent(min(V{}, t[i]), r[i]);
  exp2_quotients(r, quotients);
  KC_UNROLL for (int i = 0; i < Count; ++i) t[i] *= fma(quotients[i], r[i], splat<Lane<V>>(1));
#endif
}

// Uses repeated squaring for an integer exponent, and the library's pow for any other.
template <class V>
[[gnu::noinline]] V general_pow(V base, double exponent) {
  V result = splat<Lane<V>>(1);
  if (exponent < 0x1p30 && exponent == static_cast<int>(exponent)) {
    for (int bits = static_cast<int>(exponent); bits != 0; bits >>= 1, base *= base) {
      if (bits & 1) result *= base;
    }
  } else {
    for (int lane = 0; lane < kLanes<Lane<V>>; ++lane) {
      result[lane] = __builtin_pow(base[lane], exponent);
    }
  }
  return result;
}

// Returns base^exponent, for an exponent > -1.
template <class V>
KC_INLINE V pow(V base, double exponent) {
  if (exponent == 3) return base * base * base;
  if (exponent == 2) return base * base;
  return exponent == 1 ? base : general_pow(base, exponent);
}

// Uses tanh |x| = e / (e + 2) with e = exp(2 |x|) - 1. As in expm1, e is computed without
// cancellation for small x.
template <class V>
KC_INLINE V tanh(V x) {
  using T = Lane<V>;
  V r;
  const V power = split_exponent(min(splat<T>(60), abs(x) * T(2 * kLog2E)), r);
  const V e = fma(power, exp2_quotient(r) * r, power - T(1));
  const Bits<V> sign = (Bits<V>)x ^ (Bits<V>)abs(x);
  return (V)((Bits<V>)(e / (e + T(2))) | sign);
}

// A power series truncated to N terms, whose coefficients are stored highest power first. next(c,
// k) gives coefficient k from the one before it.
template <int N>
struct Series {
  constexpr Series(double first, auto next) {
    for (int k = 0; k < N; first = next(first, ++k)) coefficients[N - 1 - k] = first;
  }
  template <class V>
  KC_INLINE V operator()(V x) const {
    V sum[1];
    horner({x}, coefficients, sum);
    return sum[0];
  }
  double coefficients[N];
};

// Returns log2(1 + t) for t > -1, without cancellation for small t. An infinite t gives NaN.
template <class V>
KC_INLINE V log2_1p(V t) {
  using T = Lane<V>;
  // Write 1 + t = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const Bits<V> lowest = (Bits<V>)splat(T(0.7071067811865476));
  const Bits<V> moved = (Bits<V>)(t + T(1)) + ((Bits<V>)splat<T>(1) - lowest);
  const V integers = splat(T(LaneBits<V>{1} << kMantissaBits<V>));
  const V n = (V)(moved >> kMantissaBits<V> | (Bits<V>)integers) - (integers + kBias<V>);
  const V f = n == 0 ? t : (V)((moved & ((LaneBits<V>{1} << kMantissaBits<V>)-1)) + lowest) - T(1);
  // ln(1 + f) = 2 (s + s^3 / 3 + s^5 / 5 + ...), where |s| < 0.172.
  const V s = f / (f + T(2));
  constexpr Series<kIsFloat32<V> ? 5 : 11> kAtanh(
      2 * kLog2E, [](double, int k) { return 2 * kLog2E / (2 * k + 1); });
  return fma(s, kAtanh(s * s), n) + (t - t);
}

// Returns sin(pi r), where r is x >= 0 minus the nearest integer. That reduction is exact. From
// 2^22 on in float32, and from 2^51 on in float64, x has almost no fractional bits and is treated
// as an integer.
template <class V>
KC_INLINE V sin_pi_remainder(V x) {
  using T = Lane<V>;
  constexpr T kLimit = LaneBits<V>{1} << (kMantissaBits<V> - 1);
  constexpr Series<kIsFloat32<V> ? 7 : 11> kSine(
      kPi, [](double c, int k) { return -c * kPi * kPi / (2 * k * (2 * k + 1)); });
  x = min(splat(kLimit), x);
  const V r = x - ((x + 2 * kLimit) - 2 * kLimit);
  return r * kSine(r * r);
}

// Returns |sin(pi x)| for x >= 0.
template <class V>
KC_INLINE V abs_sin_pi(V x) {
  return abs(sin_pi_remainder(x));
}

// Returns sin(2 pi x) = 2 sin(pi r) cos(pi r) for x >= 0. Its error is absolute near the zeros of
// the cosine.
template <class V>
KC_INLINE V sin_2pi(V x) {
  return sin_pi_remainder(x) * abs_sin_pi(x + Lane<V>(0.5)) * Lane<V>(2);
}

}  // namespace
}  // namespace kc
