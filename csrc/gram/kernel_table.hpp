// The table of kernels on vectors, as each target exports it. Its rows are written in
// kernel_table_target.cpp. All targets have the same rows, which differ only in their routines.
#pragma once

#include "gram/dense/tiles.hpp"
#include "gram/formula.hpp"

namespace kc {

struct EntryBound;
struct SampleRounding;

// Returns one sample's part of the worst-case error of float32, as rounding.hpp defines it.
using RoundingBound = EntryBound (*)(const Formula&, const SampleRounding&);

// What can be asked of a kernel k = f(u), whose argument u is defined in slopes.hpp: k itself,
// dk/du, u dk/du, and dk/dc[i], which is at the position of `parameter` plus i.
enum class Slope { value, argument, log_argument, parameter };
constexpr int kSlopeCount = static_cast<int>(Slope::parameter) + kMaxParameters;

struct SlopeRoutines {
  // Like TileRoutines::fill, but it leaves out the scalar map.
  decltype(TileRoutines<double>::fill) fill_sums;
  // Writes the slopes of these sums to each of kSlopeCount arrays that is not null. All arrays must
  // be padded to a whole number of panels. It returns at least the greatest |dk/du|.
  double (*of_sums)(const Formula&, const double* sums, Index count, double* const* slopes);
  // Replaces arguments u by log k.
  void (*logarithms)(const Formula&, double* arguments, Index count);
  // The argument is the metric's sum times this power of gamma.
  int gamma_power;
};

struct KernelRow {
  const char* name;
  Metric metric;
  // True for the Gaussian, whose map receives the exponent -gamma |x - z|^2 log2(e). The dense
  // engine computes that exponent from the dot product and the two norms.
  bool expands_distance;
  // Cycles for one vector of entries: for each feature of the metric, and for the scalar map.
  double feature_cost, map_cost;
  RoundingBound bound;
  TileRoutines<float> f32;
  TileRoutines<double> f64;
  SlopeRoutines slopes;
};

struct KernelTable {
  const KernelRow* rows;
  int size;
};

KC_DECLARE_ROUTINES(KernelTable);

// The formula's row in the table of the active target.
const KernelRow& row_of(const Formula& formula);

template <class T>
const TileRoutines<T>& tiles_of(const Formula& formula) {
  if constexpr (sizeof(T) == 4)
    return row_of(formula).f32;
  else
    return row_of(formula).f64;
}

}  // namespace kc
