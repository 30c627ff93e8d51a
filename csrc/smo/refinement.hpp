// The work in double precision that ends every fit.
#pragma once

#include "smo/decomposition.hpp"
#include "smo/outcome.hpp"

namespace kc {

// The descent aims a little below `tol`, so that the gap also holds when someone else computes it.
constexpr double kToleranceSafetyFactor = 0.95;

// An arithmetic, with a problem's columns in it.
template <class T>
struct Workspace {
  const KernelData<T>& kernel_data;
  KernelColumns<T> columns;
};

// Descends in double precision from exact gradients. `base` is p; `others` is the support outside
// `variables`, which stays as it is.
void solve_in_f64(Variables& variables, const Workspace<double>& f64, const std::vector<double>& p,
                  const SparseCoefficients& fixed_support, double tol, SolverState& state);

// Turns a single-precision solution into one that holds in double precision. `travelled` is the
// weight of all its changes (gradient_error.hpp).
Outcome refine_in_f64(Variables& variables, const std::vector<double>& p,
                      const Workspace<double>& f64, const Workspace<float>& f32,
                      double total_update_l1, double tol, SolverState& state);

}  // namespace kc
