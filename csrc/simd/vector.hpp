// Portable SIMD vectors, at the width of the target being compiled. For *_target.cpp files only:
// everything here has internal linkage.
//
// Floating-point contraction is turned off, so a product is fused only where the code calls fma().
// A value therefore has the same bits whichever loop computes it.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "runtime/index.hpp"

// Sanitizers instrument every inlined and unrolled copy of a loop, which takes minutes to compile
// and checks nothing that one copy does not.
#ifdef KC_SANITIZE
#define KC_INLINE inline
#define KC_INLINE_LAMBDA
#define KC_UNROLL
#else
#define KC_INLINE [[gnu::always_inline]] inline
#define KC_INLINE_LAMBDA __attribute__((always_inline))
#define KC_UNROLL _Pragma("GCC unroll 24")
#endif

namespace kc {
namespace {

#ifdef __AVX512F__
constexpr int kVectorBytes = 64;
#define KC_X86(name) _mm512_##name
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#define KC_X86(name) _mm256_##name
#else
constexpr int kVectorBytes = 16;
#define KC_X86(name) _mm_##name
#endif

template <class T, int Bytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Bytes)));
};
template <class T, int Bytes = kVectorBytes>
using Vector = typename VectorOf<T, Bytes>::Type;
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);
// The scalar type of V's lanes.
template <class V>
using Lane = std::remove_cvref_t<decltype(V{}[0])>;
template <class V>
constexpr bool kIsFloat32 = sizeof(Lane<V>) == 4;
// Bit<V> is the unsigned integer that is as wide as a lane of V, and Bits<V> is a vector of those.
template <class V>
using LaneBits = std::conditional_t<kIsFloat32<V>, std::uint32_t, std::uint64_t>;
template <class V>
using Bits = Vector<LaneBits<V>>;

// Broadcasts x to all lanes.
template <class T>
KC_INLINE Vector<T> splat(T x) {
  return x - Vector<T>{};
}

template <class T>
KC_INLINE Vector<T> load(const T* from) {
  Vector<T> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class T>
KC_INLINE void store(T* to, Vector<T> v) {
  __builtin_memcpy(to, &v, sizeof v);
}

// Loads the first `count` values, and fills the remaining lanes with zeros.
template <class T>
KC_INLINE Vector<T> load_first(const T* from, Index count) {
  if (count >= kLanes<T>) return load(from);
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4)
    return _mm512_maskz_loadu_ps((1u << count) - 1, from);
  else
    return _mm512_maskz_loadu_pd((1u << count) - 1, from);
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 4)
    return _mm256_maskload_ps(from, (__m256i)(Vector<int>{0, 1, 2, 3, 4, 5, 6, 7} < int(count)));
  else
    return _mm256_maskload_pd(from, (__m256i)(Vector<Index>{0, 1, 2, 3} < count));
#else
  Vector<T> v{};
  for (Index lane = 0; lane < count; ++lane) v[lane] = from[lane];
  return v;
#endif
}

// Stores the first `count` lanes.
template <class T>
KC_INLINE void store_first(T* to, Vector<T> v, Index count) {
  if (count >= kLanes<T>) return store(to, v);
#ifdef __AVX512F__
  if constexpr (sizeof(T) == 4)
    _mm512_mask_storeu_ps(to, (1u << count) - 1, v);
  else
    _mm512_mask_storeu_pd(to, (1u << count) - 1, v);
#else
  for (Index lane = 0; lane < count; ++lane) to[lane] = v[lane];
#endif
}

// Adds to[lane] += v[lane] in float64, for the first `count` lanes.
template <class V>
KC_INLINE void add_first(double* to, V v, Index count) {
  Lane<V> lanes[kLanes<Lane<V>>];
  store(lanes, v);
  if (count >= kLanes<Lane<V>>) {
    for (int lane = 0; lane < kLanes<Lane<V>>; ++lane) to[lane] += lanes[lane];
  } else {
    for (Index lane = 0; lane < count; ++lane) to[lane] += lanes[lane];
  }
}

// Converts the lower half of the lanes to float64.
KC_INLINE Vector<double> widen(Vector<float> v) {
#ifdef __AVX512F__
  return _mm512_cvtps_pd(_mm512_castps512_ps256(v));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(_mm256_castps256_ps128(v));
#else
  return Vector<double>{v[0], v[1]};
#endif
}

// Rounds two float64 vectors to one float32 vector.
KC_INLINE Vector<float> narrow(Vector<double> low, Vector<double> high) {
#ifdef __AVX512F__
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
#elif defined(__AVX2__)
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#else
  return Vector<float>{float(low[0]), float(low[1]), float(high[0]), float(high[1])};
#endif
}

// Interleaves the lanes of a and b, beginning at lane `First`.
template <int First, class V, int... Lane>
KC_INLINE V interleave(V a, V b, std::integer_sequence<int, Lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * sizeof...(Lane))...);
#else
  return __builtin_shuffle(a, b, Bits<V>{(First + Lane / 2 + Lane % 2 * sizeof...(Lane))...});
#endif
}

// Transposes a square block by log2(Side) perfect shuffles.
template <class V, int Side>
KC_INLINE void transpose(V (&rows)[Side]) {
  constexpr auto kLaneNumbers = std::make_integer_sequence<int, Side>{};
  KC_UNROLL for (int pass = 0; pass < __builtin_ctz(Side); ++pass) {
    V next[Side];
    KC_UNROLL for (int i = 0; i < Side / 2; ++i) {
      next[2 * i] = interleave<0>(rows[i], rows[i + Side / 2], kLaneNumbers);
      next[2 * i + 1] = interleave<Side / 2>(rows[i], rows[i + Side / 2], kLaneNumbers);
    }
    KC_UNROLL for (int i = 0; i < Side; ++i) rows[i] = next[i];
  }
}

// Returns a * b + c, with a single rounding if the target has a fused multiply-add.
template <class V>
KC_INLINE V fma(V a, V b, V c) {
#ifdef __FMA__
  if constexpr (kIsFloat32<V>)
    return KC_X86(fmadd_ps)(a, b, c);
  else
    return KC_X86(fmadd_pd)(a, b, c);
#elif defined(__aarch64__)
  if constexpr (kIsFloat32<V>)
    return vfmaq_f32(c, a, b);
  else
    return vfmaq_f64(c, a, b);
#else
  return a * b + c;
#endif
}

// min and max return b where either argument is NaN.
template <class V>
KC_INLINE V min(V a, V b) {
#ifdef __x86_64__
  if constexpr (sizeof(V) == kVectorBytes && kIsFloat32<V>)
    return KC_X86(min_ps)(a, b);
  else if constexpr (sizeof(V) == kVectorBytes)
    return KC_X86(min_pd)(a, b);
  else
#endif
    return a < b ? a : b;
}

template <class V>
KC_INLINE V max(V a, V b) {
#ifdef __x86_64__
  if constexpr (sizeof(V) == kVectorBytes && kIsFloat32<V>)
    return KC_X86(max_ps)(a, b);
  else if constexpr (sizeof(V) == kVectorBytes)
    return KC_X86(max_pd)(a, b);
  else
#endif
    return a > b ? a : b;
}

template <class V>
KC_INLINE V abs(V v) {
  return (V)((Bits<V>)v & (~LaneBits<V>{0} >> 1));
}

template <class V>
KC_INLINE V sqrt(V v) {
#ifdef __x86_64__
  if constexpr (kIsFloat32<V>)
    return KC_X86(sqrt_ps)(v);
  else
    return KC_X86(sqrt_pd)(v);
#else
  for (int lane = 0; lane < kLanes<Lane<V>>; ++lane) v[lane] = __builtin_sqrt(v[lane]);
  return v;
#endif
}

// Approximates a / b to at least 11 bits.
template <class V>
KC_INLINE V approximate_divide(V a, V b) {
#ifdef __AVX512F__
  if constexpr (kIsFloat32<V>)
    return a * _mm512_rcp14_ps(b);
  else
    return a * _mm512_rcp14_pd(b);
#else
  return a / b;
#endif
}

// A horizontal reduction: combines the two halves of the vector until one lane is left.
template <class V, class Combine>
KC_INLINE Lane<V> fold(V v, Combine combine) {
  if constexpr (sizeof(V) == sizeof(Lane<V>)) {
    return v[0];
  } else {
    Vector<Lane<V>, sizeof(V) / 2> halves[2];
    __builtin_memcpy(halves, &v, sizeof v);
    return fold(combine(halves[0], halves[1]), combine);
  }
}

// The next three functions return the minimum, the maximum and the sum of the lanes.
template <class V>
KC_INLINE Lane<V> reduce_min(V v) {
  return fold(v, [](auto a, auto b) KC_INLINE_LAMBDA { return min(a, b); });
}

template <class V>
KC_INLINE Lane<V> reduce_max(V v) {
  return fold(v, [](auto a, auto b) KC_INLINE_LAMBDA { return max(a, b); });
}

template <class V>
KC_INLINE Lane<V> reduce_sum(V v) {
  return fold(v, [](auto a, auto b) KC_INLINE_LAMBDA { return a + b; });
}

template <class Flags>
KC_INLINE bool is_zero(Flags flags) {
#ifdef __AVX512F__
  return _mm512_test_epi64_mask((__m512i)flags, (__m512i)flags) == 0;
#else
  return fold(flags, [](auto a, auto b) KC_INLINE_LAMBDA { return a | b; }) == 0;
#endif
}

// The scalar minimum. A *_target.cpp file may not use std::min; target.hpp says why.
template <class T>
constexpr T scalar_min(T a, T b) {
  return a < b ? a : b;
}

// While an object of this class exists, subnormal results are flushed to zero. Kernels with a small
// bandwidth produce many of them, and each costs an Intel processor about 150 cycles.
class FlushToZero {
#ifdef __x86_64__
 public:
  FlushToZero() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
  ~FlushToZero() { _mm_setcsr(saved_); }

 private:
  const unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace
}  // namespace kc
