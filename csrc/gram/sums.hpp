// Reductions of kernel values that are already in memory, as each target exports them.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// Weighted rows are added in the tiles' precision in runs of this many, and the runs in double
// precision. Every path keeps that order, so a cached row gives the same bits as a fresh one.
constexpr Index kSumRun = 96;

template <class T>
struct SumRoutines {
  // out[j] += sum_i weights[i] rows[i][j], for j < width
  void (*combine)(const T* const* rows, const T* weights, Index count, Index width, double* out);
  // out[i] += sum_j block[i stride + j] weights[j], for i < count
  void (*dot_rows)(const T* block, Index stride, Index count, Index width, const T* weights,
                   double* out);
  bool (*all_finite)(const T* values, Index count);
};

KC_DECLARE_ROUTINES(SumRoutines<float>);
KC_DECLARE_ROUTINES(SumRoutines<double>);

}  // namespace kc
