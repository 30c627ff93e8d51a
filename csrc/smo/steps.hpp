// Second-order SMO on one working set, and the scan of a whole gradient, as each target exports
// them.
#pragma once

#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// A group of the working set has a multiple of this many variables: whole vectors on any target.
constexpr Index kWorkingSetAlignment = 16;
// A variable's position rides in the lowest bits of its score, so one min finds both.
constexpr int kPositionBits = 11;
constexpr Index kMaxWorkingSetSize = Index{1} << kPositionBits;

template <class T>
struct WorkingSetProblem {
  Index count;
  Index split;  // where the second group begins; `count` if there is one group
  double* a;
  const double *low, *high;
  double epsilon;
  // The gradient, less its group's level and divided by `unit`, so that T keeps its digits.
  T* gradient;
  double gradient_scale;
  const T* diagonal;
  T* scratch;  // 3 count values
  // Rows of the set's Gram matrix. Those that are null come from make_row.
  const T* const* rows;
  const T* (*compute_row)(void* context, Index i);
  void* context;
};

// The least slope of a variable that can rise, and the greatest of one that can fall.
struct Thresholds {
  double b_up, b_low;
};

template <class T>
struct StepRoutines {
  // Takes steps until the gap is at most `stop` units. Returns how many, at most `limit`.
  // `earlier` is how many this set has had already.
  Index (*optimise)(const WorkingSetProblem<T>& problem, double tolerance, Index max_steps,
                    Index steps_so_far);
};

struct ScanRoutines {
  // Over gradient + rise and gradient + fall.
  Thresholds (*find_thresholds)(const double* gradient, const double* right_subgradient,
                                const double* left_subgradient, Index count);
};

KC_DECLARE_ROUTINES(StepRoutines<float>);
KC_DECLARE_ROUTINES(StepRoutines<double>);
KC_DECLARE_ROUTINES(ScanRoutines);

}  // namespace kc
