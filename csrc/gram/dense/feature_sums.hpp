// The inner loop of the dense micro-kernel, which sums a metric over the features in the order that
// pack.hpp describes. For *_target.cpp files only.
#pragma once

#include "gram/dense/tiles.hpp"
#include "gram/tile_shape.hpp"

namespace kc {
namespace {

template <class T, int Count>
KC_INLINE void add_to(T* out, const Vector<T> (&sums)[Count]) {
  KC_UNROLL for (int k = 0; k < Count; ++k) {
    store(out + k * kLanes<T>, load(out + k * kLanes<T>) + sums[k]);
  }
}

// Writes `Count` vectors of sums to `out`. add_run(begin, end) must sum the terms of those
// features, starting from zero, and add the result to `out`. Both the tiles and the norms are
// summed by this function, so they are rounded identically.
template <int Count, class T, class AddRun>
KC_INLINE void sum_in_runs(Index features, Index run_length, T* out, AddRun add_run) {
  const auto sum_group = [&](Index first, Index last) KC_INLINE_LAMBDA {
    KC_UNROLL for (int k = 0; k < Count; ++k) store(out + k * kLanes<T>, Vector<T>{});
    for (Index begin = first; begin < last; begin += run_length)
      add_run(begin, scalar_min(begin + run_length, last));
  };
  const Index group = run_length * kRunsPerGroup;
  if (features <= group) return sum_group(0, features);
  constexpr int kValues = Count * kLanes<T>;
  double totals[kValues] = {};
  for (Index first = 0; first < features; first += group) {
    sum_group(first, scalar_min(first + group, features));
    for (int k = 0; k < kValues; ++k) totals[k] += out[k];
  }
  for (int k = 0; k < kValues; ++k) out[k] = static_cast<T>(totals[k]);
}

// Sums a metric for `Rows` consecutive rows against `Vectors` SIMD vectors of columns. The sum of
// row i and vector j is at position i * Vectors + j.
template <class T, class Metric, int Rows, int Vectors>
struct FeatureSums {
  using V = Vector<T>;
  const T *x, *z;  // the first row, and the first panel
  Index row_stride, panel_stride;
  const Nonzero<T>* nonzeros;   // null unless the rows skip their zeros
  const Index* nonzero_starts;  // begins at the first row

  KC_INLINE FeatureSums(const TileSamples<T>& rows, Index row, const TileSamples<T>& columns,
                        Index panel)
      : x(rows.values + row * rows.stride),
        z(columns.values + panel * columns.stride),
        row_stride(rows.stride),
        panel_stride(columns.stride),
        nonzeros(rows.nonzeros),
        nonzero_starts(skips_zeros() ? rows.nonzero_starts + row : nullptr) {}

  // `sums` must be zero on entry.
  KC_INLINE void compute(Index features, Index run_length, V (&sums)[Rows * Vectors]) const {
    if (features > run_length) {
      alignas(64) T totals[Rows * Vectors * kLanes<T>];
      compute_in_runs(*this, features, run_length, totals);
      KC_UNROLL for (int k = 0; k < Rows * Vectors; ++k) sums[k] = load(totals + k * kLanes<T>);
    } else if (skips_zeros()) {
      KC_UNROLL for (int i = 0; i < Rows; ++i) {
        for (const Nonzero<T>* value = row_begin(i); value != row_begin(i + 1); ++value) {
          add_nonzero(*value, sums + i * Vectors);
        }
      }
    } else {
      add_features(0, features, sums);
    }
  }

 private:
  KC_INLINE bool skips_zeros() const { return Metric::kIsProduct && nonzeros != nullptr; }
  KC_INLINE const Nonzero<T>* row_begin(int i) const { return nonzeros + nonzero_starts[i]; }

  // Returns the offset of vector j from the panel's first vector. It may lie in a later panel.
  KC_INLINE Index offset_of(int j) const {
    return j / kTileVectors * panel_stride + j % kTileVectors * kLanes<T>;
  }

  KC_INLINE void add_nonzero(Nonzero<T> nonzero, V* sums) const {
    KC_UNROLL for (int j = 0; j < Vectors; ++j) {
      sums[j] = Metric::add(sums[j], splat(nonzero.value),
                            load(z + nonzero.feature * kPanelWidth<T> + offset_of(j)));
    }
  }

  KC_INLINE void add_features(Index begin, Index end, V (&sums)[Rows * Vectors]) const {
    const T *left = x + begin, *right = z + begin * kPanelWidth<T>;
    const T* const stop = x + end;
    do {
      V column[Vectors];
      KC_UNROLL for (int j = 0; j < Vectors; ++j) column[j] = load(right + offset_of(j));
      KC_UNROLL for (int i = 0; i < Rows; ++i) {
        const V value = splat(left[i * row_stride]);
        KC_UNROLL for (int j = 0; j < Vectors; ++j) {
          sums[i * Vectors + j] = Metric::add(sums[i * Vectors + j], value, column[j]);
        }
      }
      right += kPanelWidth<T>;
    } while (++left != stop);
  }

  // If this were inlined into the loops over runs, its own loop would be short of registers.
  [[gnu::noinline]] void add_run(Index begin, Index end, T* out) const {
    V sums[Rows * Vectors] = {};
    add_features(begin, end, sums);
    add_to(out, sums);
  }

  // This is not inlined, so that all the scalar maps of one metric share it.
  [[gnu::noinline]] static void compute_in_runs(const FeatureSums self, Index features,
                                                Index run_length, T* out) {
    if (!self.skips_zeros()) {
      return sum_in_runs<Rows * Vectors>(features, run_length, out,
                                         [&](Index begin, Index end)
                                             KC_INLINE_LAMBDA { self.add_run(begin, end, out); });
    }
    for (int i = 0; i < Rows; ++i) {
      const Nonzero<T>*value = self.row_begin(i), *const last = self.row_begin(i + 1);
      T* const row_out = out + i * Vectors * kLanes<T>;
      sum_in_runs<Vectors>(features, run_length, row_out, [&](Index, Index end) KC_INLINE_LAMBDA {
        V sums[Vectors] = {};
        for (; value != last && value->feature < end; ++value) self.add_nonzero(*value, sums);
        add_to(row_out, sums);
      });
    }
  }
};

}  // namespace
}  // namespace kc
