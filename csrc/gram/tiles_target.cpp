#include "gram/tiles.hpp"

#include "gram/maps.hpp"
#include "gram/tile_shape.hpp"

namespace kc {
namespace {

// Below 2^this, a Gaussian value is within the promised accuracy of zero.
template <class T>
constexpr T kNegligibleExponent = sizeof(T) == 4 ? -24 : -53;

template <class T, class Map>
struct Tiler {
  using V = Vector<T>;
  const TileKernel<T> kernel;
  const TileSamples<T> rows, columns;
  const Map map;

  // Calls sink(i, j, metric) for row `row` + i and vector j of the panel.
  template <int Rows, int Vectors = kTileVectors, class Sink>
  KC_INLINE void measure(Index row, Index panel, Sink sink) const {
    const T* x = rows.values + row * rows.stride;
    const T* z = columns.values + panel * columns.stride;
    V sums[Rows][Vectors] = {};
    Index k = 0;
    do {
      V column[Vectors];
      KC_UNROLL for (int j = 0; j < Vectors; ++j) column[j] = load(z + j * kLanes<T>);
      KC_UNROLL for (int i = 0; i < Rows; ++i) {
        const V value = splat(x[i * rows.stride]);
        KC_UNROLL for (int j = 0; j < Vectors; ++j) {
          sums[i][j] = Map::add(sums[i][j], value, column[j]);
        }
      }
      ++x, z += kWidth<T>;
    } while (++k < kernel.features);
    KC_UNROLL for (int i = 0; i < Rows; ++i) {
      KC_UNROLL for (int j = 0; j < Vectors; ++j) {
        if constexpr (Map::kExpandsDistance) {
          sums[i][j] -= rows.half_norms[row + i] +
                        load(columns.half_norms + panel * kWidth<T> + j * kLanes<T>);
        }
        sink(i, j, sums[i][j]);
      }
    }
  }

  // Takes direct differences for the entries of one far row that the expansion may have spoilt.
  void repair(Index row, Index panel, T* t) const {
    const T* half_norms = columns.half_norms + panel * kWidth<T>;
    T doubtful[kWidth<T>];
    V any{};
    for (Index at = 0; at < kWidth<T>; at += kLanes<T>) {
      const V half_norm = load(half_norms + at);
      const V most = load(t + at) + (rows.half_norms[row] + half_norm) * kernel.expansion_error;
      const V matters = most < kNegligibleExponent<T> ? V{} : splat<T>(1);
      const V flag = half_norm <= kernel.far ? V{} : matters;
      store(doubtful + at, flag);
      any += flag;
    }
    if (total(any) == 0) return;

    constexpr int kVectors = kWidth<T> / kLanes<double>;
    const double *x = rows.originals[row], *z = columns.originals[panel];
    Vector<double> squares[kVectors] = {};
    for (Index k = 0; k < kernel.features; ++k, z += kWidth<T>) {
      KC_UNROLL for (int j = 0; j < kVectors; ++j) {
        const Vector<double> difference = (x[k] - load(z + j * kLanes<double>)) * kernel.scales[k];
        squares[j] = fma(difference, difference, squares[j]);
      }
    }
    double direct[kWidth<T>];
    KC_UNROLL for (int j = 0; j < kVectors; ++j) store(direct + j * kLanes<double>, squares[j]);
    T rounded[kWidth<T>];
    for (Index at = 0; at < kWidth<T>; ++at) rounded[at] = static_cast<T>(-0.5 * direct[at]);
    for (Index at = 0; at < kWidth<T>; at += kLanes<T>) {
      store(t + at, load(doubtful + at) == 0 ? load(t + at) : load(rounded + at));
    }
  }

  template <int Rows>
  [[gnu::noinline]] void measure_with_repairs(Index row, Index panel, T* t) const {
    measure<Rows>(row, panel, [&](int i, int j, V metric) KC_INLINE_LAMBDA {
      store(t + i * kWidth<T> + j * kLanes<T>, metric);
    });
    for (int i = 0; i < Rows; ++i) {
      if (rows.originals[row + i] != nullptr) repair(row + i, panel, t + i * kWidth<T>);
    }
  }

  template <int Rows>
  KC_INLINE bool has_far_pair(Index row, Index panel) const {
    if (columns.originals[panel] == nullptr) return false;
    std::uintptr_t any = 0;
    for (int i = 0; i < Rows; ++i) any |= reinterpret_cast<std::uintptr_t>(rows.originals[row + i]);
    return any != 0;
  }

  // Calls sink(i, j, kernel values), by rising i.
  template <int Rows, int Vectors = kTileVectors, class Sink>
  KC_INLINE void tile(Index row, Index panel, Sink sink) const {
    if constexpr (Map::kExpandsDistance) {
      if (has_far_pair<Rows>(row, panel)) [[unlikely]] {
        alignas(64) T t[Rows * kWidth<T>];
        measure_with_repairs<Rows>(row, panel, t);
        for (int i = 0; i < Rows; ++i) {
          KC_UNROLL for (int j = 0; j < Vectors; ++j) {
            sink(i, j, map(load(t + i * kWidth<T> + j * kLanes<T>)));
          }
        }
        return;
      }
    }
    measure<Rows, Vectors>(
        row, panel, [&](int i, int j, V metric) KC_INLINE_LAMBDA { sink(i, j, map(metric)); });
  }

  template <int Rows>
  [[gnu::noinline]] void fill_strip(Index row, T* out, Index stride) const {
    const Tiler self = *this;  // a copy that no store can alias
    const Index height = lesser<Index>(Rows, rows.count - row);
    alignas(64) T edge[Rows * kWidth<T>];
    for (Index first = 0; first < self.columns.count; first += kWidth<T>) {
      const Index width = self.columns.count - first;
      const bool whole = width >= kWidth<T> && height == Rows;
      T* to = whole ? out + first : edge;
      const Index step = whole ? stride : kWidth<T>;
      self.template tile<Rows>(row, first / kWidth<T>,
                               [&](int i, int j, V values) KC_INLINE_LAMBDA {
                                 store(to + i * step + j * kLanes<T>, values);
                               });
      if (whole) continue;
      for (Index i = 0; i < height; ++i) {
        for (Index at = 0; at < lesser(width, kWidth<T>); at += kLanes<T>) {
          store_first(out + i * stride + first + at, load(edge + i * step + at), width - at);
        }
      }
    }
  }

  void fill(T* out, Index stride) const {
    Index row = 0;
    // A single row waits on its loads, so from three rows on a padded strip is faster.
    for (; row + 3 <= rows.count; row += kTileRows) {
      fill_strip<kTileRows>(row, out + row * stride, stride);
    }
    for (; row < rows.count; ++row) fill_strip<1>(row, out + row * stride, stride);
  }

  template <int Vectors>
  [[gnu::noinline]] void accumulate(const T* weights, double* out) const {
    const Tiler self = *this;
    for (Index first = 0; first < self.columns.count; first += kWidth<T>) {
      for (Index row = 0; row < self.rows.count;) {
        const Index end = lesser(row + kSumRun, self.rows.count);
        V sums[Vectors] = {};
        const auto weigh = [&](int i, int j, V values) KC_INLINE_LAMBDA {
          sums[j] = fma(splat(weights[row + i]), values, sums[j]);
        };
        for (; row + kTileRows <= end; row += kTileRows) {
          self.template tile<kTileRows, Vectors>(row, first / kWidth<T>, weigh);
        }
        for (; row < end; ++row) self.template tile<1, Vectors>(row, first / kWidth<T>, weigh);
        KC_UNROLL for (int j = 0; j < Vectors; ++j) {
          const Index at = first + j * kLanes<T>;
          if (at < self.columns.count) add_first(out + at, sums[j], self.columns.count - at);
        }
      }
    }
  }
};

template <class T>
void fill(const TileKernel<T>& kernel, const TileSamples<T>& rows, const TileSamples<T>& columns,
          T* out, Index stride) {
  [[maybe_unused]] const FlushToZero flush;
  with_map<T>(kernel.formula, [&](auto map) {
    Tiler<T, decltype(map)>{kernel, rows, columns, map}.fill(out, stride);
  });
}

template <class T>
void accumulate(const TileKernel<T>& kernel, const TileSamples<T>& rows,
                const TileSamples<T>& columns, const T* weights, double* out) {
  [[maybe_unused]] const FlushToZero flush;
  with_map<T>(kernel.formula, [&](auto map) {
    const Tiler<T, decltype(map)> tiler{kernel, rows, columns, map};
    // A prediction for one row should not pay for a whole panel.
    if (columns.count <= kLanes<T>) return tiler.template accumulate<1>(weights, out);
    tiler.template accumulate<kTileVectors>(weights, out);
  });
}

template <class T>
void map_values(const Formula& formula, T* values, Index count) {
  [[maybe_unused]] const FlushToZero flush;
  with_map<T>(formula, [&](auto map) {
    for (Index at = 0; at < count; at += kLanes<T>) {
      store_first(values + at, map(load_first(values + at, count - at)), count - at);
    }
  });
}

template <class T>
constexpr TileRoutines<T> kTable = {fill<T>, accumulate<T>, map_values<T>};

}  // namespace

KC_DEFINE_ROUTINES(TileRoutines<float>, kTable<float>)
KC_DEFINE_ROUTINES(TileRoutines<double>, kTable<double>)

}  // namespace kc
