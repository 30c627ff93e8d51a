// The outer loop of the solver: a decomposition method with shrinking, in one precision.
//
// LIBSVM's working set has two variables. Here it has hundreds, so that the gradient update is a
// matrix product. One outer iteration does the following:
//
//   1. It stops if the KKT gap is small enough.
//   2. It selects a working set (selection.hpp).
//   3. It solves the subproblem on that set approximately (subproblem.hpp).
//   4. It updates the gradient: g += K(all, changed) (a_new - a_old). On a large problem, most of
//      that overlaps with steps 2 and 3 of later iterations (stripes.hpp).
//
// When most variables are at a bound and violate nothing, the active set is copied out and solved
// recursively as a smaller problem. The gradients of the inactive variables are then updated in one
// product, and the KKT condition is checked again on all variables.
#pragma once

#include "smo/gradient.hpp"
#include "smo/gradient_error.hpp"
#include "smo/subproblem.hpp"

namespace kc {

// The per-sample data of a Gram matrix in one precision. All problems of a fit share it.
template <class T>
struct KernelData {
  std::vector<T> diagonal;
  ErrorFactors factors;
};

// The options and counters of one problem, which carry over from float32 to float64.
struct SolverState {
  Index n_variables, step_limit;  // of the whole problem, before any shrinking
  bool shrinking, needs_f64_outcome;
  Index steps_taken = 0;
  bool slow_convergence = false;  // set once SMO has proved slow on this problem
  bool is_out_of_steps() const { return steps_taken >= step_limit; }
};

template <class T>
class DecompositionSolver {
 public:
  // `initial_support` holds the non-zero coefficients of the whole problem, of which `variables`
  // may be a subset.
  DecompositionSolver(const KernelData<T>& kernel_data, SolverState& state,
                      const Variables& variables, const SparseCoefficients& initial_support);

  // Reduces the KKT gap to `tol`, as far as the step limit and the rounding of T allow. In float32
  // the target is tightened by the expected gradient error. An overflow ends the run and leaves a
  // gradient that is not finite.
  void run(Variables& variables, const KernelColumns<T>& columns, double tol);

  // The sum of |change in a_i| update_error[i] over all updates so far. It bounds the rounding
  // error that the updates have accumulated in the gradient (gradient_error.hpp).
  double total_update_l1() const { return total_update_l1_; }

 private:
  void iterate(Variables& variables, const KernelColumns<T>& columns);
  bool apply(Variables& variables, Gradient<T>& gradient, double gap, Indices working_set,
             const typename Subproblem<T>::Result& result);
  void solve_shrunk(Variables& variables, const KernelColumns<T>& columns, Indices active_set);
  double expected_gradient_error(double weighted_sq_norm) const;
  double target_gap(const GroupThresholds& thresholds) const;

  const KernelData<T>& kernel_data_;
  SolverState& state_;
  Subproblem<T> subproblem_;
  double tol_ = 0, typical_norm_ = 0;
  double weighted_sq_norm_ = 0;  // the sum of (a_i norms[i])^2
  double total_update_l1_ = 0;
  bool stalled_ = false;
};

}  // namespace kc
