// Iterative refinement: the float64 stage that follows the float32 solver.
//
// Recomputing the whole gradient in float64 would waste much of what float32 saved. Instead:
//
//   1. Find the variables that could violate the KKT condition, given the worst-case error of
//      their float32 gradients, and add them to the float64 set.
//   2. Recompute their gradients in float64.
//   3. If the KKT gap within the float64 set is too large, optimise that set in float64, and
//      update the other gradients in float32.
//   4. Repeat until step 1 finds no new variable.
#pragma once

#include "smo/decomposition.hpp"
#include "smo/outcome.hpp"

namespace kc {

// The solver aims at this fraction of `tol`, so that the gap is still within `tol` when it is
// recomputed independently, with different rounding.
constexpr double kToleranceSafetyFactor = 0.95;

// A problem's access to the Gram matrix in one precision.
template <class T>
struct Workspace {
  const KernelData<T>& kernel_data;
  KernelColumns<T> columns;
};

// Runs the decomposition method in float64, starting from a float64 gradient. `p` is the linear
// term. `fixed_support` holds the non-zero coefficients outside `variables`, which do not change.
void solve_in_f64(Variables& variables, const Workspace<double>& f64, const std::vector<double>& p,
                  const SparseCoefficients& fixed_support, double tol, SolverState& state);

// Refines a float32 solution until it meets `tol` in float64. `total_update_l1` is the weighted l1
// norm of all updates so far (gradient_error.hpp).
Outcome refine_in_f64(Variables& variables, const std::vector<double>& p,
                      const Workspace<double>& f64, const Workspace<float>& f32,
                      double total_update_l1, double tol, SolverState& state);

}  // namespace kc
