// Rounds of working sets, with shrinking, in one precision.
//
// A round picks a working set, runs SMO on it, and updates every gradient for the coefficients that
// changed. When most variables are stuck at a bound, the live ones are compacted and solved as a
// problem of their own; then the stuck ones are updated once, and checked again.
#pragma once

#include "smo/gradient_error.hpp"
#include "smo/subproblem.hpp"

namespace kc {

// What all problems of a fit need to know of a Gram in one precision, by sample.
template <class T>
struct KernelData {
  std::vector<T> diagonal;
  ErrorFactors factors;
};

struct SolverState {
  Index n_variables, step_limit;  // of the whole problem
  bool shrinking, needs_f64_outcome;
  Index steps_taken = 0;
  bool slow_convergence = false;  // SMO has proved slow on this problem
  bool is_out_of_steps() const { return steps_taken >= step_limit; }
};

template <class T>
class DecompositionSolver {
 public:
  // `start` is the support of the whole problem, of which `variables` may be a part.
  DecompositionSolver(const KernelData<T>& kernel_data, SolverState& state,
                      const Variables& variables, const SparseCoefficients& initial_support);

  // Lowers the gap to `tol`, if the budget and T's rounding allow it. Single precision stops short
  // of `tol` by its expected error. An overflow ends it, and shows in the gradient.
  void run(Variables& variables, const KernelColumns<T>& columns, double tol);

  // The weight of all changes so far, by the factors for updates, which bounds their drift.
  double total_update_l1() const { return total_update_l1_; }

 private:
  void iterate(Variables& variables, const KernelColumns<T>& columns);
  bool optimise_working_set(Variables& variables, const GroupThresholds& thresholds,
                            const KernelColumns<T>& columns, Indices working_set,
                            InnerStopping stopping);
  void solve_shrunk(Variables& variables, const KernelColumns<T>& columns, Indices active_set);
  double expected_gradient_error(double weighted_sq_norm) const;
  double target_gap(const GroupThresholds& thresholds) const;

  const KernelData<T>& kernel_data_;
  SolverState& state_;
  Subproblem<T> subproblem_;
  double tol_ = 0, typical_norm_ = 0;
  double weighted_sq_norm_ = 0;  // sum (a size)^2
  double total_update_l1_ = 0;
  bool stalled_ = false;
};

}  // namespace kc
