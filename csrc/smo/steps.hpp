// The vectorised inner loops of the solver: SMO on one working set, and the scan that finds b_up
// and b_low. They are compiled once for each instruction set. variables.hpp defines the notation.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// Each group of a working set is padded to a multiple of this size, which is a whole number of SIMD
// vectors on every target.
constexpr Index kWorkingSetAlignment = 16;
// A variable's position is stored in the lowest mantissa bits of its score, so that one SIMD
// minimum finds both the best score and its position. This limits the size of a working set.
constexpr int kPositionBits = 11;
constexpr Index kMaxWorkingSetSize = Index{1} << kPositionBits;

// The dual problem restricted to a working set. T is the precision of its gradient and kernel
// values; the variables themselves are always float64.
template <class T>
struct WorkingSetProblem {
  Index count;
  Index split;  // where the second group begins; `count` if there is one group
  double* a;
  const double *low, *high;
  double epsilon;
  // This holds (g - offset) / gradient_scale, where the offset is the midpoint of the group's
  // thresholds. SMO depends only on differences within a group, and this way T spends its digits on
  // them.
  T* gradient;
  double gradient_scale;
  const T* diagonal;
  T* scratch;  // space for 3 * count values
  // The rows of the working set's Gram matrix. A null row is obtained from compute_row(context, i).
  const T* const* rows;
  const T* (*compute_row)(void* context, Index i);
  void* context;
};

// b_up is the minimum slope of the variables that can increase, and b_low is the maximum slope of
// those that can decrease. The KKT condition is b_low <= b_up.
struct Thresholds {
  double b_up, b_low;
};

template <class T>
struct StepRoutines {
  // Takes SMO steps until the KKT gap, divided by gradient_scale, is at most `tolerance`. Returns
  // the number of steps, which is at most `max_steps`. `steps_so_far` counts those of earlier calls
  // on the same working set.
  Index (*optimise)(const WorkingSetProblem<T>& problem, double tolerance, Index max_steps,
                    Index steps_so_far);
};

struct ScanRoutines {
  // Returns min(gradient + right_subgradient) and max(gradient + left_subgradient).
  Thresholds (*find_thresholds)(const double* gradient, const double* right_subgradient,
                                const double* left_subgradient, Index count);
};

KC_DECLARE_ROUTINES(StepRoutines<float>);
KC_DECLARE_ROUTINES(StepRoutines<double>);
KC_DECLARE_ROUTINES(ScanRoutines);

}  // namespace kc
