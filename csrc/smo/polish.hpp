// The work in double precision that ends every fit.
#pragma once

#include "smo/descent.hpp"
#include "smo/outcome.hpp"

namespace kc {

// The descent aims a little below `tol`, so that the gap also holds when someone else computes it.
constexpr double kAim = 0.95;

// An arithmetic, with a problem's columns in it.
template <class T>
struct Workspace {
  const Arithmetic<T>& arithmetic;
  Columns<T> columns;
};

// Descends in double precision from exact gradients. `base` is p; `others` is the support outside
// `variables`, which stays as it is.
void descend_exactly(Variables& variables, const Workspace<double>& f64,
                     const std::vector<double>& base, const SparseCoefficients& others, double tol,
                     Budget& budget);

// Turns a single-precision solution into one that holds in double precision. `travelled` is the
// weight of all its changes (gradient_error.hpp).
Outcome polish(Variables& variables, const std::vector<double>& p, const Workspace<double>& f64,
               const Workspace<float>& f32, double travelled, double tol, Budget& budget);

}  // namespace kc
