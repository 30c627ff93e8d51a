// Solves one dual problem in mixed precision, to a KKT gap that holds in float64.
//
// Most of the work is done in float32, if the kernel allows it (decomposition.hpp). Iterative
// refinement (refinement.hpp) then recomputes in float64 the gradient of every variable that is
// within its worst-case error (gradient_error.hpp) of violating the KKT condition, and continues to
// optimise in float64 if necessary. All other variables satisfy the condition whatever their error.
#pragma once

#include "smo/problems.hpp"
#include "smo/refinement.hpp"

namespace kc {

// Solves the problem with index `problem`, starting from `variables`, and stores the solution in
// `problems.a`. `f32` is null if only float64 may be used. The reported gap exceeds the tolerance
// if the step limit was reached or rounding prevented further progress.
Outcome solve_problem(const Problems& problems, Index problem, const SegmentLayout& layout,
                      Variables& variables, const Workspace<double>& f64,
                      const Workspace<float>* f32);

}  // namespace kc
