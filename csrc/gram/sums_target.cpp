#include "gram/sums.hpp"

#include "simd/vector.hpp"

namespace kc {
namespace {

// Columns [at, at + width) of one run. Only the last vector may be partial.
template <int Vectors, class T>
KC_INLINE void combine_band(const T* const* rows, const T* weights, Index count, Index at,
                            Index width, double* out) {
  Vector<T> sums[Vectors] = {};
  for (Index i = 0; i < count; ++i) {
    const Vector<T> weight = splat(weights[i]);
    KC_UNROLL for (int j = 0; j < Vectors; ++j) {
      sums[j] =
          fma(weight, load_first(rows[i] + at + j * kLanes<T>, width - j * kLanes<T>), sums[j]);
    }
  }
  KC_UNROLL for (int j = 0; j < Vectors; ++j) {
    add_first(out + at + j * kLanes<T>, sums[j], width - j * kLanes<T>);
  }
}

template <class T>
void combine(const T* const* rows, const T* weights, Index count, Index width, double* out) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index first = 0; first < count; first += kSumRun) {
    const Index run = lesser(kSumRun, count - first);
    Index at = 0;
    const auto bands = [&]<int Vectors>() KC_INLINE_LAMBDA {
      for (; at + Vectors * kLanes<T> <= width; at += Vectors * kLanes<T>) {
        combine_band<Vectors>(rows + first, weights + first, run, at, Vectors * kLanes<T>, out);
      }
    };
    bands.template operator()<12>();
    bands.template operator()<6>();
    bands.template operator()<3>();
    for (; at < width; at += kLanes<T>) {
      combine_band<1>(rows + first, weights + first, run, at, width - at, out);
    }
  }
}

template <int Rows, class T>
KC_INLINE void dot_strip(const T* block, Index stride, Index width, const T* weights, double* out) {
  Vector<T> sums[Rows] = {};
  const auto add = [&](Index at, Index lanes) KC_INLINE_LAMBDA {
    const Vector<T> weight = load_first(weights + at, lanes);
    KC_UNROLL for (int i = 0; i < Rows; ++i) {
      sums[i] = fma(weight, load_first(block + i * stride + at, lanes), sums[i]);
    }
  };
  Index at = 0;
  for (; at + kLanes<T> <= width; at += kLanes<T>) add(at, kLanes<T>);
  if (at < width) add(at, width - at);
  KC_UNROLL for (int i = 0; i < Rows; ++i) out[i] += total(sums[i]);
}

template <class T>
void dot_rows(const T* block, Index stride, Index count, Index width, const T* weights,
              double* out) {
  [[maybe_unused]] const FlushToZero flush;
  Index i = 0;
  for (; i + 8 <= count; i += 8) dot_strip<8>(block + i * stride, stride, width, weights, out + i);
  for (; i < count; ++i) dot_strip<1>(block + i * stride, stride, width, weights, out + i);
}

template <class T>
bool all_finite(const T* values, Index count) {
  using Flags = Bits<Vector<T>>;
  Flags flags{};  // x - x has no bit set unless x is infinite or NaN
  for (Index at = 0; at < count; at += kLanes<T>) {
    const Vector<T> x = load_first(values + at, count - at);
    flags |= (Flags)(x - x);
  }
  return total((Vector<T>)flags) == 0;
}

template <class T>
constexpr SumRoutines<T> kTable = {combine<T>, dot_rows<T>, all_finite<T>};

}  // namespace

KC_DEFINE_ROUTINES(SumRoutines<float>, kTable<float>)
KC_DEFINE_ROUTINES(SumRoutines<double>, kTable<double>)

}  // namespace kc
