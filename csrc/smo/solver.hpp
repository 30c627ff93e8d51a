// Solves one problem to a gap that holds in double precision.
//
// Most of the work is done in single precision, where the operator has it. Then the gradients that
// lie within their worst-case error (gradient_error.hpp) of the threshold are computed afresh in
// double precision, and the descent goes on there if it must. The other variables are stuck
// whatever their error.
#pragma once

#include "smo/problems.hpp"
#include "smo/refinement.hpp"

namespace kc {

// Solves problem `which` from its `variables`, and stores the solution in `problems.a`. The
// outcome's gap exceeds its tolerance if the steps ran out or rounding left no way to go on.
Outcome solve_problem(const Problems& problems, Index problem, const SegmentLayout& layout,
                      Variables& variables, const Workspace<double>& f64,
                      const Workspace<float>* f32);

}  // namespace kc
