// What is known of a solution.
#pragma once

#include "smo/gradient_error.hpp"

namespace kc {

struct Outcome {
  // The KKT gap, or what double precision's rounding could add to it, if that is greater.
  double gap;
  double noise;                  // the rounding error in a typical support vector's gradient
  std::array<double, 2> levels;  // by group
  double lowest;                 // the least slope in the first group of a variable that can rise
  Index steps;
};

// `factors` are those of double precision.
Outcome outcome_of(const Variables& variables, const ErrorFactors& factors, Index steps);

// The most that the single-precision errors of the gradients can add to `gap`.
double f32_gap_error_bound(const Variables& variables, const ErrorFactors& factors,
                           double total_update_l1, double gap);

}  // namespace kc
