#include "gram/mixed/loops.hpp"

#include "gram/dense/metrics.hpp"
#include "gram/tile_shape.hpp"

namespace kc {
namespace {

// A category needs twice the registers of a coordinate, so the tile has half the usual rows.
constexpr int kRows = kTileRows / 2;

template <class T>
KC_INLINE Index width_of(const MixedBlock<T>& block) {
  return block.features + 2 * block.categories;
}

// Returns the first value of column j, which begins a vector.
template <class T>
KC_INLINE const T* column_at(const MixedBlock<T>& block, Index j) {
  const Index lane = j % kMixedPanelColumns;
  return block.panels + (j - lane) * width_of(block) + lane;
}

template <class T, class Sum, int Rows>
KC_INLINE void sum_tile(const MixedBlock<T>& block, Index i, Index j, T* out, Index stride) {
  using V = Vector<T>;
  const Index width = width_of(block);
  const T *x = block.rows + i * width, *z = column_at(block, j);
  V sums[Rows][kTileVectors] = {};
  for (Index k = 0; k < block.features; ++k, ++x, z += kMixedPanelColumns) {
    KC_UNROLL for (int r = 0; r < Rows; ++r) {
      KC_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        sums[r][v] = Sum::add(sums[r][v], splat(x[r * width]), load(z + v * kLanes<T>));
      }
    }
  }
  for (Index k = 0; k < block.categories; ++k, x += 2, z += 2 * kMixedPanelColumns) {
    KC_UNROLL for (int r = 0; r < Rows; ++r) {
      KC_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const V both = load(z + kMixedPanelColumns + v * kLanes<T>) + x[r * width + 1];
        const auto differ = load(z + v * kLanes<T>) != x[r * width];
        sums[r][v] = differ ? sums[r][v] + both : sums[r][v];
      }
    }
  }
  KC_UNROLL for (int r = 0; r < Rows; ++r) {
    KC_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      if (const Index at = j + v * kLanes<T>; at < block.column_count)
        store_first(out + (i + r) * stride + at, sums[r][v], block.column_count - at);
    }
  }
}

template <class T, class Sum>
void sum_tiles(const MixedBlock<T>& block, T* out, Index stride) {
  static_assert(kMixedPanelColumns % kPanelWidth<T> == 0);
  for (Index j = 0; j < block.column_count; j += kPanelWidth<T>) {
    Index i = 0;
    for (; i + kRows <= block.row_count; i += kRows)
      sum_tile<T, Sum, kRows>(block, i, j, out, stride);
    for (; i < block.row_count; ++i) sum_tile<T, Sum, 1>(block, i, j, out, stride);
  }
}

template <class T>
void sums(const MixedBlock<T>& block, T* out, Index stride) {
  if (block.metric == Metric::manhattan) return sum_tiles<T, ManhattanDistance>(block, out, stride);
  sum_tiles<T, SquaredDistance>(block, out, stride);
}

// Adds up add(total, s, x, z) over the columns, for the value at `position` of some rows.
template <int Rows, class T, class Add>
KC_INLINE void add_up(const MixedBlock<T>& block, Index i, Index position, const T* S, Index stride,
                      double* out, Add add) {
  using V = Vector<T>;
  const Index width = width_of(block);
  V x[Rows], totals[Rows][kTileVectors] = {};
  KC_UNROLL for (int r = 0; r < Rows; ++r) x[r] = splat(block.rows[(i + r) * width + position]);
  for (Index j = 0; j < block.column_count; j += kPanelWidth<T>) {
    const T* z = column_at(block, j) + position * kMixedPanelColumns;
    KC_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      KC_UNROLL for (int r = 0; r < Rows; ++r) {
        const V s = load(S + (i + r) * stride + j + v * kLanes<T>);
        totals[r][v] = add(totals[r][v], s, x[r], load(z + v * kLanes<T>));
      }
    }
  }
  KC_UNROLL for (int r = 0; r < Rows; ++r) {
    KC_UNROLL for (int v = 1; v < kTileVectors; ++v) totals[r][0] += totals[r][v];
    out[(i + r) * (block.features + block.categories)] = reduce_sum(totals[r][0]);
  }
}

template <int Rows, class T>
void differences_of_rows(const MixedBlock<T>& block, Index i, const T* S, Index stride,
                         double* out) {
  using V = Vector<T>;
  const auto add_sign = [](V total, V s, V x, V z) KC_INLINE_LAMBDA {
    total = x > z ? total + s : total;
    return x < z ? total - s : total;
  };
  const auto add_difference = [](V total, V s, V x, V z)
                                  KC_INLINE_LAMBDA { return fma(s, x - z, total); };
  const auto add_mismatch = [](V total, V s, V x, V z)
                                KC_INLINE_LAMBDA { return x != z ? total + s : total; };
  for (Index k = 0; k < block.features; ++k, ++out) {
    if (block.metric == Metric::manhattan)
      add_up<Rows>(block, i, k, S, stride, out, add_sign);
    else
      add_up<Rows>(block, i, k, S, stride, out, add_difference);
  }
  for (Index k = 0; k < block.categories; ++k, ++out)
    add_up<Rows>(block, i, block.features + 2 * k, S, stride, out, add_mismatch);
}

template <class T>
void weighted_differences(const MixedBlock<T>& block, const T* S, Index stride, double* out) {
  Index i = 0;
  for (; i + kRows <= block.row_count; i += kRows)
    differences_of_rows<kRows>(block, i, S, stride, out);
  for (; i < block.row_count; ++i) differences_of_rows<1>(block, i, S, stride, out);
}

template <class T>
constexpr MixedRoutines<T> kRoutines{sums<T>, weighted_differences<T>};

}  // namespace

KC_DEFINE_ROUTINES(MixedRoutines<float>, kRoutines<float>)
KC_DEFINE_ROUTINES(MixedRoutines<double>, kRoutines<double>)

}  // namespace kc
