// Makes a row of the kernel table from a metric, a scalar map and its slopes. For *_target.cpp
// files only.
#pragma once

#include "gram/dense/metrics.hpp"
#include "gram/dense/tiler.hpp"
#include "gram/dense/two_pass.hpp"
#include "gram/kernel_table.hpp"
#include "simd/math.hpp"

namespace kc {
namespace {

// A formula's constants, as a scalar map in precision T sees them.
template <class T>
struct Constants {
  KC_INLINE explicit Constants(const Formula& formula) : gamma(formula.gamma) {
    for (int i = 0; i < kMaxParameters; ++i) parameters[i] = formula.parameters[i];
  }
  KC_INLINE T operator[](int i) const { return parameters[i]; }

  T gamma;
  double parameters[kMaxParameters];
};

// A row's scalar map with its constants. It replaces sums of the metric by values of the kernel.
template <class T, class Map>
struct BoundMap {
  KC_INLINE explicit BoundMap(const Formula& formula) : constants(formula) {}

  template <int Count>
  KC_INLINE void operator()(Vector<T> (&values)[Count]) const {
    if constexpr (requires { Map{}(values, constants); }) {
      Map{}(values, constants);
    } else {
      KC_UNROLL for (int k = 0; k < Count; ++k) values[k] = Map{}(values[k], constants);
    }
  }

  Constants<T> constants;
};

// The caller must have made a FlushToZero.
template <class T, class Map>
[[gnu::noinline, gnu::flatten]] void map_in_place(const Formula& formula, T* values, Index count) {
  const BoundMap<T, Map> map(formula);
  // Independent vectors side by side hide the latency of the map's chain of operations.
  constexpr int kGroup = kTileVectors;
  Index at = 0;
  for (; at + kGroup * kLanes<T> <= count; at += kGroup * kLanes<T>) {
    Vector<T> group[kGroup];
    KC_UNROLL for (int k = 0; k < kGroup; ++k) group[k] = load(values + at + k * kLanes<T>);
    map(group);
    KC_UNROLL for (int k = 0; k < kGroup; ++k) store(values + at + k * kLanes<T>, group[k]);
  }
  for (; at < count; at += kLanes<T>) {
    Vector<T> last[] = {load_first(values + at, count - at)};
    map(last);
    store_first(values + at, last[0], count - at);
  }
}

template <class T, class Map>
void map_values(const Formula& formula, T* values, Index count) {
  [[maybe_unused]] const FlushToZero flush;
  map_in_place<T, Map>(formula, values, count);
}

// The map of a tile that writes the sums of its metric. It is also the linear kernel's.
struct Identity {
  template <class V>
  KC_INLINE V operator()(V sums, const auto&) const {
    return sums;
  }
};

template <class T, class Sum, class Map>
void fill_tiles(const TileKernel<T>& kernel, const TileSamples<T>& rows,
                const TileSamples<T>& columns, T* out, Index stride) {
  const BoundMap<T, Map> map(kernel.formula);
  Tiler<T, Sum, BoundMap<T, Map>>{kernel, rows, columns, map}.fill(out, stride);
}

template <class T, class Sum, class Map>
KC_INLINE TwoPass<T> two_pass(const TileKernel<T>& kernel) {
  static_assert(!Sum::kExpandsDistance, "The Gaussian's exponent needs a fused_row.");
  return {kernel, fill_tiles<T, Sum, Identity>, map_in_place<T, Map>,
          map_and_add<T, BoundMap<T, Map>>};
}

// Writing a block waits on memory, so a second pass over L1 costs it little. Only the Gaussian,
// whose tiles also repair cancelled entries, has its map compiled into them.
template <class T, class Sum, class Map>
void fill(const TileKernel<T>& kernel, const TileSamples<T>& rows, const TileSamples<T>& columns,
          T* out, Index stride) {
  [[maybe_unused]] const FlushToZero flush;
  if constexpr (Sum::kExpandsDistance || std::is_same_v<Map, Identity>)
    fill_tiles<T, Sum, Map>(kernel, rows, columns, out, stride);
  else
    two_pass<T, Sum, Map>(kernel).fill(rows, columns, out, stride);
}

template <class T, class Sum, class Map>
void accumulate_in_two_passes(const TileKernel<T>& kernel, const TileSamples<T>& rows,
                              const TileSamples<T>& columns, const T* weights, double* out) {
  [[maybe_unused]] const FlushToZero flush;
  two_pass<T, Sum, Map>(kernel).accumulate(rows, columns, weights, out);
}

template <class T, class Sum, class Map>
void accumulate_fused(const TileKernel<T>& kernel, const TileSamples<T>& rows,
                      const TileSamples<T>& columns, const T* weights, double* out) {
  [[maybe_unused]] const FlushToZero flush;
  const BoundMap<T, Map> map(kernel.formula);
  const Tiler<T, Sum, BoundMap<T, Map>> tiler{kernel, rows, columns, map};
  // A product with a few columns should not pay for a whole panel of exponentials.
  if constexpr (Sum::kExpandsDistance) {
    if (columns.count <= kLanes<T>) return tiler.template accumulate<1>(weights, out);
  }
  tiler.template accumulate<kTileVectors>(weights, out);
}

template <class T, class Sum, class Map>
constexpr TileRoutines<T> kFusedRoutines = {fill<T, Sum, Map>, accumulate_fused<T, Sum, Map>,
                                            map_values<T, Map>};

template <class T, class Sum, class Map>
constexpr TileRoutines<T> kTwoPassRoutines = {
    fill<T, Sum, Map>, accumulate_in_two_passes<T, Sum, Map>, map_values<T, Map>};

// Slopes are always in float64.
using Doubles = Vector<double>;

// The derivatives of a kernel's values in its argument u, and in c[0], c[1], ...
struct Slopes {
  Doubles argument;
  Doubles parameters[kMaxParameters] = {};
};

template <class Sum>
constexpr int kGammaPower = Sum::kMetric == Metric::squared && !Sum::kExpandsDistance ? 2 : 1;

// A distance that has overflowed is kept finite, so that its product with a slope of zero is zero.
template <class Sum>
KC_INLINE Doubles argument_of(Doubles sums, double gamma) {
  const Doubles u = Sum::kExpandsDistance   ? max(Doubles{}, sums * (-1 / kLog2E))
                    : kGammaPower<Sum> == 2 ? sums * gamma * gamma
                                            : sums * gamma;
  return Sum::kMetric == Metric::dot ? u : min(splat(__DBL_MAX__), u);
}

template <class Sum, class Map, class MapSlopes>
[[gnu::flatten]] double slopes_of_sums(const Formula& formula, const double* sums, Index count,
                                       double* const* out) {
  [[maybe_unused]] const FlushToZero flush;
  const BoundMap<double, Map> map(formula);
  Doubles steepest{};
  for (Index first = 0; first < count; first += kPanelWidth<double>) {
    Doubles values[kTileVectors];
    KC_UNROLL for (int k = 0; k < kTileVectors; ++k) {
      values[k] = load(sums + first + k * kLanes<double>);
    }
    map(values);
    KC_UNROLL for (int k = 0; k < kTileVectors; ++k) {
      const Index at = first + k * kLanes<double>;
      const Doubles u = argument_of<Sum>(load(sums + at), map.constants.gamma);
      const Slopes slopes = MapSlopes{}(u, values[k], map.constants);
      steepest = max(abs(slopes.argument), steepest);
      const auto write = [&](Slope slope, int i, Doubles vector) KC_INLINE_LAMBDA {
        if (double* to = out[static_cast<int>(slope) + i]) store(to + at, vector);
      };
      write(Slope::value, 0, values[k]);
      write(Slope::argument, 0, slopes.argument);
      write(Slope::log_argument, 0, u * slopes.argument);
      KC_UNROLL for (int i = 0; i < kMaxParameters; ++i) {
        write(Slope::parameter, i, slopes.parameters[i]);
      }
    }
  }
  return reduce_max(steepest);
}

// Stands for the logarithm of a row that states none, which is then taken of the map's value.
struct LogOfMap {};

template <class Sum, class Map, class Log>
void logarithms(const Formula& formula, double* arguments, Index count) {
  Formula unscaled = formula;
  unscaled.gamma = 1;
  const Constants<double> constants(unscaled);
  for (double* u = arguments; u < arguments + count; ++u) {
    if constexpr (Sum::kExpandsDistance) {
      *u = -*u;
    } else if constexpr (std::is_same_v<Log, LogOfMap>) {
      map_in_place<double, Map>(unscaled, u, 1);
      *u = __builtin_log(*u);
    } else {
      *u = Log{}(*u, constants);
    }
  }
}

// These functions are not consteval, because that crashes Clang 14.
template <class Sum, class Map, class MapSlopes, class Log>
constexpr KernelRow make_row(const char* name, double map_cost, RoundingBound bound,
                             TileRoutines<float> f32, TileRoutines<double> f64) {
  const SlopeRoutines slopes{fill<double, Sum, Identity>, slopes_of_sums<Sum, Map, MapSlopes>,
                             logarithms<Sum, Map, Log>, kGammaPower<Sum>};
  return {name, Sum::kMetric, Sum::kExpandsDistance, Sum::kFeatureCost, map_cost, bound, f32,
          f64,  slopes};
}

// A kernel whose map is applied in a second pass. It shares the tiles of its metric.
template <class Sum, class Map, class MapSlopes, class Log = LogOfMap>
constexpr KernelRow row(const char* name, double map_cost, RoundingBound bound, Map, MapSlopes,
                        Log = {}) {
  return make_row<Sum, Map, MapSlopes, Log>(
      name, map_cost, bound, kTwoPassRoutines<float, Sum, Map>, kTwoPassRoutines<double, Sum, Map>);
}

// A kernel whose products apply the map in the tile's registers, which costs seconds of compile
// time. On 8 features, that makes a cubic 1.2 to 1.5 times as fast as two passes do, and a map with
// an exponential 1.1 to 1.25 times. On 64 features the gain is below a tenth.
template <class Sum, class Map, class MapSlopes>
constexpr KernelRow fused_row(const char* name, double map_cost, RoundingBound bound, Map,
                              MapSlopes) {
  return make_row<Sum, Map, MapSlopes, LogOfMap>(
      name, map_cost, bound, kFusedRoutines<float, Sum, Map>, kFusedRoutines<double, Sum, Map>);
}

}  // namespace
}  // namespace kc
