// Evaluates a dense kernel in two passes over a block that stays in L1: the tiles write the sums of
// the metric, and then the scalar map replaces them. For *_target.cpp files only.
#pragma once

#include "gram/dense/tiles.hpp"
#include "gram/tile_shape.hpp"

namespace kc {
namespace {

template <class T>
[[gnu::noinline]] void add_totals(const T* totals, Index width, double* out) {
  for (Index j = 0; j < width; ++j) out[j] += totals[j];
}

// out[j] += sum_i weights[i] map(block(i, j)), for a block that is one panel wide. It adds in the
// same order as Tiler::accumulate.
template <class T, class Map>
[[gnu::flatten]] void map_and_add(const Formula& formula, const T* block, const T* weights,
                                  Index height, Index width, double* out) {
  const Map map(formula);
  Vector<T> sums[kTileVectors] = {};
  for (Index row = 0; row < height;) {
    Vector<T> step[kTileVectors] = {};
    const Index end = scalar_min(row + kTileRows, height);
    _Pragma("GCC unroll 1") for (; row < end; ++row) {
      Vector<T> values[kTileVectors];
      KC_UNROLL for (int j = 0; j < kTileVectors; ++j) {
        values[j] = load(block + row * kPanelWidth<T> + j * kLanes<T>);
      }
      map(values);
      KC_UNROLL for (int j = 0; j < kTileVectors; ++j) {
        step[j] = fma(splat(weights[row]), values[j], step[j]);
      }
    }
    KC_UNROLL for (int j = 0; j < kTileVectors; ++j) sums[j] += step[j];
  }
  T totals[kPanelWidth<T>];
  KC_UNROLL for (int j = 0; j < kTileVectors; ++j) store(totals + j * kLanes<T>, sums[j]);
  add_totals(totals, width, out);
}

// The caller must have made a FlushToZero.
template <class T>
struct TwoPass {
  const TileKernel<T>& kernel;
  decltype(TileRoutines<T>::fill) fill_sums;
  decltype(TileRoutines<T>::map) map;
  void (*map_and_add)(const Formula&, const T* block, const T* weights, Index height, Index width,
                      double* out);

  [[gnu::noinline]] void fill(const TileSamples<T>& rows, const TileSamples<T>& columns, T* out,
                              Index stride) const {
    // A strip of this many columns takes at most 18 kB.
    constexpr Index kStripColumns = 12 * kPanelWidth<T>;
    for (Index row = 0; row < rows.count; row += kTileRows) {
      const TileSamples<T> strip = rows_from(rows, row, kTileRows);
      for (Index first = 0; first < columns.count; first += kStripColumns) {
        const TileSamples<T> panels = columns_from(columns, first, kStripColumns);
        T* const block = out + row * stride + first;
        fill_sums(kernel, strip, panels, block, stride);
        for (Index i = 0; i < strip.count; ++i)
          map(kernel.formula, block + i * stride, panels.count);
      }
    }
  }

  [[gnu::noinline]] void accumulate(const TileSamples<T>& rows, const TileSamples<T>& columns,
                                    const T* weights, double* out) const {
    alignas(64) T block[kSumRun * kPanelWidth<T>];
    for (Index first = 0; first < columns.count; first += kPanelWidth<T>) {
      // The last panel is padded, so its whole width can be computed.
      TileSamples<T> panel = columns_from(columns, first, kPanelWidth<T>);
      const Index width = panel.count;
      panel.count = kPanelWidth<T>;
      for (Index row = 0; row < rows.count; row += kSumRun) {
        const TileSamples<T> run = rows_from(rows, row, kSumRun);
        fill_sums(kernel, run, panel, block, kPanelWidth<T>);
        map_and_add(kernel.formula, block, weights + row, run.count, width, out + first);
      }
    }
  }

 private:
  // At most `count` samples from `first` on. The fields that only the Gaussian reads are not moved.
  KC_INLINE static TileSamples<T> rows_from(TileSamples<T> rows, Index first, Index count) {
    rows.values += first * rows.stride;
    rows.count = scalar_min(count, rows.count - first);
    if (rows.nonzeros != nullptr) rows.nonzero_starts += first;
    return rows;
  }

  KC_INLINE static TileSamples<T> columns_from(TileSamples<T> columns, Index first, Index count) {
    columns.values += first / kPanelWidth<T> * columns.stride;
    columns.count = scalar_min(count, columns.count - first);
    return columns;
  }
};

}  // namespace
}  // namespace kc
