#include "gram/linear/factor_rows.hpp"

#include "simd/vector.hpp"

namespace kc {
namespace {

using V = Vector<double>;
constexpr Index kStep = kLanes<double>;
// This many rows are processed together, so that their loads from memory overlap.
constexpr int kRows = 4;

// Loads up to one vector of values as doubles, and fills the remaining lanes with zeros.
template <class Source>
KC_INLINE V load_doubles(const Source* from, Index count) {
  if constexpr (sizeof(Source) == 4) {
    return widen(load_first(from, scalar_min(count, kStep)));
  } else {
    return load_first(from, count);
  }
}

// Calls use(k, count) for each vector of a row, with a constant count for the full ones.
template <class Use>
KC_INLINE void for_vectors(Index width, Use use) {
  Index k = 0;
  for (; k + kStep <= width; k += kStep) use(k, kStep);
  if (k < width) use(k, width - k);
}

template <class Source>
void add_dense(const Source* values, Index width, const Index* samples, const double* weights,
               Index count, double* w) {
  const auto add = [&]<int Rows>(Index first) KC_INLINE_LAMBDA {
    const Source* x[Rows];
    V factors[Rows];
    KC_UNROLL for (int i = 0; i < Rows; ++i) {
      x[i] = values + samples[first + i] * width, factors[i] = splat(weights[first + i]);
    }
    for_vectors(width, [&](Index k, Index lanes) KC_INLINE_LAMBDA {
      V sum{};
      KC_UNROLL for (int i = 0; i < Rows; ++i) sum =
          fma(factors[i], load_doubles(x[i] + k, lanes), sum);
      add_first(w + k, sum, lanes);
    });
  };
  Index first = 0;
  for (; first + kRows <= count; first += kRows) add.template operator()<kRows>(first);
  for (; first < count; ++first) add.template operator()<1>(first);
}

template <class Source>
void dense_dots(const Source* values, Index width, const Index* samples, Index count,
                const double* w, double* out) {
  const auto compute = [&]<int Rows>(Index first) KC_INLINE_LAMBDA {
    const Source* x[Rows];
    V sums[Rows] = {};
    KC_UNROLL for (int i = 0; i < Rows; ++i) x[i] = values + samples[first + i] * width;
    for_vectors(width, [&](Index k, Index lanes) KC_INLINE_LAMBDA {
      const V weights = load_doubles(w + k, lanes);
      KC_UNROLL for (int i = 0; i < Rows; ++i) sums[i] =
          fma(weights, load_doubles(x[i] + k, lanes), sums[i]);
    });
    KC_UNROLL for (int i = 0; i < Rows; ++i) out[first + i] = reduce_sum(sums[i]);
  };
  Index first = 0;
  for (; first + kRows <= count; first += kRows) compute.template operator()<kRows>(first);
  for (; first < count; ++first) compute.template operator()<1>(first);
}

void add_rows(const FactorRows& rows, const Index* samples, const double* weights, Index count,
              double* w) {
  const auto [values, float32, height, width] = rows.dense;
  if (values != nullptr) {
    if (float32)
      return add_dense(static_cast<const float*>(values), width, samples, weights, count, w);
    return add_dense(static_cast<const double*>(values), width, samples, weights, count, w);
  }
  for (Index i = 0; i < count; ++i) {
    const double weight = weights[i];
    for (Index at = rows.starts[samples[i]]; at < rows.starts[samples[i] + 1]; ++at)
      w[rows.features[at]] += weight * rows.values[at];
  }
}

void dots(const FactorRows& rows, const Index* samples, Index count, const double* w, double* out) {
  const auto [values, float32, height, width] = rows.dense;
  if (values != nullptr) {
    if (float32)
      return dense_dots(static_cast<const float*>(values), width, samples, count, w, out);
    return dense_dots(static_cast<const double*>(values), width, samples, count, w, out);
  }
  for (Index j = 0; j < count; ++j) {
    double even = 0, odd = 0;
    Index at = rows.starts[samples[j]];
    const Index end = rows.starts[samples[j] + 1];
    for (; at + 2 <= end; at += 2) {
      even += rows.values[at] * w[rows.features[at]];
      odd += rows.values[at + 1] * w[rows.features[at + 1]];
    }
    if (at < end) even += rows.values[at] * w[rows.features[at]];
    out[j] = even + odd;
  }
}

constexpr FactorRoutines kTable = {add_rows, dots};

}  // namespace

KC_DEFINE_ROUTINES(FactorRoutines, kTable)

}  // namespace kc
