// The routines that convert, scale and transpose dense samples for the micro-kernel.
// pack_target.cpp implements them for each SIMD target.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// A naive sum of d terms can be wrong by d roundings, and comes close to that when the terms are
// equal. So the features are added by blocked summation in three levels. First the terms of a run
// of consecutive features are added. Then a group of kRunsPerGroup runs is added, still in the
// working precision. Last, the groups are added in float64.
constexpr Index kRunsPerGroup = 32;

// A view of a row-major matrix. It does not own the values.
struct DenseMatrix {
  const void* values;
  bool float32;  // whether the values are floats or doubles
  Index rows, features;
};

// The arguments for packing some samples. For each feature, packed = (original - centre) * scale,
// computed in float64.
template <class T>
struct PackJob {
  DenseMatrix data;
  const double *centre, *scales;
  Index run_length;
  const Index* samples;
  Index count;
  // The outputs, in the layout of TileSamples. The half norms are summed in the same order as a
  // tile's dot products, and are written up to the end of the last panel.
  T* values;
  Index stride;
  T* half_norms;
};

// Sums over the shifted and scaled values of one sample, in float64. The error bounds use them.
struct RowSums {
  double squares, weighted_squares, nonzeros;
};

template <class T>
struct PackRoutines {
  Index panel_width;
  void (*rows)(const PackJob<T>& job);
  void (*panels)(const PackJob<T>& job);
  // Writes each sample's RowSums, with a weight for each feature. It packs nothing, and so reads
  // only the job's samples and their shift and scaling.
  void (*sums)(const PackJob<T>& job, const double* weights, RowSums* out);
};

KC_DECLARE_ROUTINES(PackRoutines<float>);
KC_DECLARE_ROUTINES(PackRoutines<double>);

}  // namespace kc
