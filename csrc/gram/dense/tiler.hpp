// The implementation of the dense micro-kernel, whose interface is in tiles.hpp. For *_target.cpp
// files only.
#pragma once

#include "gram/dense/feature_sums.hpp"
#include "gram/dense/tiles.hpp"

namespace kc {
namespace {

// `Sum` is one of the metrics in metrics.hpp. `Map` is the scalar map, which replaces an array of
// vectors of the metric's sums by kernel values.
template <class T, class Sum, class Map>
struct Tiler {
  using V = Vector<T>;
  const TileKernel<T> kernel;
  const TileSamples<T> rows, columns;
  const Map map;

  // Sets sums[i][j] to the metric between row `row` + i and vector j of the panel's columns.
  template <int Rows, int Vectors>
  KC_INLINE void compute_metric(Index row, Index panel, V (&sums)[Rows][Vectors]) const {
    V flat_sums[Rows * Vectors] = {};
    FeatureSums<T, typename Sum::Term, Rows, Vectors>(rows, row, columns, panel)
        .compute(kernel.features, kernel.run_length, flat_sums);
    KC_UNROLL for (int k = 0; k < Rows * Vectors; ++k) sums[k / Vectors][k % Vectors] =
        flat_sums[k];
    if constexpr (Sum::kExpandsDistance) {
      KC_UNROLL for (int i = 0; i < Rows; ++i) {
        KC_UNROLL for (int j = 0; j < Vectors; ++j) {
          sums[i][j] -= rows.half_norms[row + i] +
                        load(columns.half_norms + panel * kPanelWidth<T> + j * kLanes<T>);
        }
      }
    }
  }

  // Returns a bound on log2 of the Gaussian's error over the allowed error, for the exponent t. It
  // is positive or NaN where the norm expansion may have made t too inaccurate.
  KC_INLINE V log_error(V t, Index row, Index column) const {
    return t + (rows.log_error_bounds[row] + load(columns.log_error_bounds + column));
  }

  // Recomputes the inaccurate exponents of one far row from direct differences of the original
  // values, in float64.
  [[gnu::noinline]] void recompute_directly(Index row, Index panel, T* t, Index width) const {
    Bits<V> inaccurate[kTileVectors] = {}, any{};
    for (Index at = 0; at < width; at += kLanes<T>) {
      const Index column = panel * kPanelWidth<T> + at;
      any |= inaccurate[at / kLanes<T>] =
          (Bits<V>)~((log_error(load(t + at), row, column) <= 0) |
                     (load(columns.half_norms + column) <= kernel.far_threshold));
    }
    if (is_zero(any)) return;

    constexpr int kVectors = kPanelWidth<T> / kLanes<double>;
    const double *x = rows.originals[row], *z = columns.originals[panel];
    Vector<double> squares[kVectors] = {};
    for (Index k = 0; k < kernel.features; ++k, z += kPanelWidth<T>) {
      KC_UNROLL for (int j = 0; j < kVectors; ++j) {
        const Vector<double> difference = (x[k] - load(z + j * kLanes<double>)) * kernel.scales[k];
        squares[j] = fma(difference, difference, squares[j]);
      }
    }
    double direct[kPanelWidth<T>];
    KC_UNROLL for (int j = 0; j < kVectors; ++j) store(direct + j * kLanes<double>, squares[j]);
    T rounded[kPanelWidth<T>];
    for (Index at = 0; at < kPanelWidth<T>; ++at) rounded[at] = static_cast<T>(-0.5 * direct[at]);
    for (Index at = 0; at < width; at += kLanes<T>) {
      store(t + at, inaccurate[at / kLanes<T>] == 0 ? load(t + at) : load(rounded + at));
    }
  }

  template <int Rows>
  KC_INLINE bool has_far_pair(Index row, Index panel) const {
    if (columns.originals[panel] == nullptr) return false;
    std::uintptr_t any = 0;
    for (int i = 0; i < Rows; ++i) any |= reinterpret_cast<std::uintptr_t>(rows.originals[row + i]);
    return any != 0;
  }

  // Pairs of far samples are common, but inaccurate entries are rare. So the test runs in
  // registers, and the tile is spilled to memory only if it fails.
  template <int Rows, int Vectors>
  KC_INLINE void recompute_if_inaccurate(Index row, Index panel, V (&t)[Rows][Vectors]) const {
    Bits<V> accurate = ~Bits<V>{};
    KC_UNROLL for (int i = 0; i < Rows; ++i) {
      KC_UNROLL for (int j = 0; j < Vectors; ++j) {
        accurate &=
            (Bits<V>)(log_error(t[i][j], row + i, panel * kPanelWidth<T> + j * kLanes<T>) <= 0);
      }
    }
    if (is_zero(~accurate)) [[likely]]
      return;
    alignas(64) T spilled[Rows][Vectors * kLanes<T>];
    KC_UNROLL for (int i = 0; i < Rows; ++i) {
      KC_UNROLL for (int j = 0; j < Vectors; ++j) store(spilled[i] + j * kLanes<T>, t[i][j]);
    }
    for (int i = 0; i < Rows; ++i) {
      if (rows.originals[row + i] != nullptr)
        recompute_directly(row + i, panel, spilled[i], Vectors * kLanes<T>);
    }
    KC_UNROLL for (int i = 0; i < Rows; ++i) {
      KC_UNROLL for (int j = 0; j < Vectors; ++j) t[i][j] = load(spilled[i] + j * kLanes<T>);
    }
  }

  // Computes one tile, and calls sink(i, j, kernel values) in order of increasing i.
  template <int Rows, int Vectors = kTileVectors, class Sink>
  KC_INLINE void tile(Index row, Index panel, Sink sink) const {
    V sums[Rows][Vectors];
    compute_metric(row, panel, sums);
    if constexpr (Sum::kExpandsDistance) {
      if (has_far_pair<Rows>(row, panel)) recompute_if_inaccurate(row, panel, sums);
    }
    constexpr int kGroup = Rows % kMappedRows == 0 ? kMappedRows : 1;
    KC_UNROLL for (int first = 0; first < Rows; first += kGroup) {
      V values[kGroup * Vectors];
      KC_UNROLL for (int k = 0; k < kGroup * Vectors; ++k) {
        values[k] = sums[first + k / Vectors][k % Vectors];
      }
      map(values);
      KC_UNROLL for (int k = 0; k < kGroup * Vectors; ++k) {
        sink(first + k / Vectors, k % Vectors, values[k]);
      }
    }
  }

  // One row against one panel has too few accumulators to keep the multipliers busy, so this takes
  // several panels at once. It returns the number of columns that it has filled. It skips a far
  // row, because entries are recomputed one panel at a time.
  KC_INLINE Index fill_single_row(Index row, T* out) const {
    constexpr int kVectors = kMappedRows * kTileVectors;
    if (Sum::kExpandsDistance && rows.originals[row] != nullptr) return 0;
    Index first = 0;
    for (; first + kVectors * kLanes<T> <= columns.count; first += kVectors * kLanes<T>) {
      V sums[1][kVectors];
      compute_metric(row, first / kPanelWidth<T>, sums);
      map(sums[0]);
      KC_UNROLL for (int j = 0; j < kVectors; ++j) store(out + first + j * kLanes<T>, sums[0][j]);
    }
    return first;
  }

  template <int Rows>
  [[gnu::noinline]] void fill_strip(Index row, T* out, Index stride) const {
    const Tiler self = *this;  // a copy that no store can alias
    const Index height = scalar_min<Index>(Rows, rows.count - row);
    alignas(64) T edge_tile[Rows * kPanelWidth<T>];
    Index first = Rows == 1 && kMappedRows > 1 ? self.fill_single_row(row, out) : 0;
    for (; first < self.columns.count; first += kPanelWidth<T>) {
      const Index width = self.columns.count - first;
      const bool is_full_tile = width >= kPanelWidth<T> && height == Rows;
      T* to = is_full_tile ? out + first : edge_tile;
      const Index step = is_full_tile ? stride : kPanelWidth<T>;
      self.template tile<Rows>(row, first / kPanelWidth<T>,
                               [&](int i, int j, V values) KC_INLINE_LAMBDA {
                                 store(to + i * step + j * kLanes<T>, values);
                               });
      if (is_full_tile) continue;
      for (Index i = 0; i < height; ++i) {
        for (Index at = 0; at < scalar_min(width, kPanelWidth<T>); at += kLanes<T>) {
          store_first(out + i * stride + first + at, load(edge_tile + i * step + at), width - at);
        }
      }
    }
  }

  void fill(T* out, Index stride) const {
    Index row = 0;
    // A single row is limited by its loads, so for three rows or more a padded strip is faster.
    for (; row + 3 <= rows.count; row += kTileRows) {
      fill_strip<kTileRows>(row, out + row * stride, stride);
    }
    for (; row < rows.count; ++row) fill_strip<1>(row, out + row * stride, stride);
  }

  template <int Vectors>
  [[gnu::noinline]] void accumulate(const T* weights, double* out) const {
    const Tiler self = *this;
    for (Index first = 0; first < self.columns.count; first += kPanelWidth<T>) {
      for (Index row = 0; row < self.rows.count;) {
        const Index end = scalar_min(row + kSumRun, self.rows.count);
        V sums[Vectors] = {};
        while (row < end) {
          V tile_sum[Vectors] = {};
          const auto add_weighted = [&](int i, int j, V values) KC_INLINE_LAMBDA {
            tile_sum[j] = fma(splat(weights[row + i]), values, tile_sum[j]);
          };
          if (row + kTileRows <= end) [[likely]] {
            self.template tile<kTileRows, Vectors>(row, first / kPanelWidth<T>, add_weighted);
            row += kTileRows;
          } else {
            for (; row < end; ++row)
              self.template tile<1, Vectors>(row, first / kPanelWidth<T>, add_weighted);
          }
          KC_UNROLL for (int j = 0; j < Vectors; ++j) sums[j] += tile_sum[j];
        }
        KC_UNROLL for (int j = 0; j < Vectors; ++j) {
          const Index at = first + j * kLanes<T>;
          if (at < self.columns.count) add_first(out + at, sums[j], self.columns.count - at);
        }
      }
    }
  }
};

}  // namespace
}  // namespace kc
