// What the solver reports about a solution, and the effect of rounding on its KKT gap.
#pragma once

#include "smo/gradient_error.hpp"

namespace kc {

struct Outcome {
  // The KKT gap, or the amount that float64 rounding could add to it if that is greater.
  double gap;
  double gradient_error;      // the rounding error in a typical support vector's gradient
  std::array<double, 2> rho;  // rho of each group
  double b_up;                // b_up of the first group
  Index steps;
};

// Summarises a solution. `factors` must be those of float64.
Outcome outcome_of(const Variables& variables, const ErrorFactors& factors, Index steps);

// Returns an upper bound on how much the float32 errors of the gradient can add to `gap`.
double f32_gap_error_bound(const Variables& variables, const ErrorFactors& factors,
                           double total_update_l1, double gap);

}  // namespace kc
