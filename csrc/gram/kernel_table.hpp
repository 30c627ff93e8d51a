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
