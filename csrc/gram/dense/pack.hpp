// Converting and transposing dense samples for the tiles, as each target exports it.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// A plain sum of d terms can be wrong by d roundings, and nearly is where the terms are equal. So
// a sum over the features has three levels: the terms of a run of features; then this many runs,
// still in the tiles' precision; then those groups of runs, in double precision.
constexpr Index kRunsPerGroup = 32;

// A row-major matrix that someone else owns.
struct DenseMatrix {
  const void* values;
  bool float32;  // float, or else double
  Index rows, features;
};

// packed = (original - centre) scale, by feature, computed in double precision.
template <class T>
struct PackJob {
  DenseMatrix data;
  const double *centre, *scales;
  Index run_length;
  const Index* samples;
  Index count;
  // The layout is that of TileSamples. Half norms are summed as a tile sums, and written up to the
  // end of the last panel.
  T* values;
  Index stride;
  T* half_norms;
};

// Sums over the values of one sample as they would be packed, in double precision.
struct RowSums {
  double squares, weighted_squares, nonzeros;
};

template <class T>
struct PackRoutines {
  Index panel_width;
  void (*rows)(const PackJob<T>& job);
  void (*panels)(const PackJob<T>& job);
  // Packs nothing, and so reads only the job's samples and their shift and scaling.
  void (*sums)(const PackJob<T>& job, const double* weights, RowSums* out);
};

KC_DECLARE_ROUTINES(PackRoutines<float>);
KC_DECLARE_ROUTINES(PackRoutines<double>);

}  // namespace kc
