// Newton's method on a working set's free variables.
//
// SMO's steps grow with the condition number and, where the Gram matrix is singular, with C: a
// linear kernel or a large C can need billions. One factorisation crosses such a valley, or runs
// along its floor to the bounds. SMO still decides which variables become free.
#pragma once

#include "smo/steps.hpp"

namespace kc {

// Whether each variable is strictly between two ends: its bounds, or zero.
template <class T>
std::vector<char> free_variables(const WorkingSetProblem<T>& problem);

// How many SMO steps take as long as the factorisation for this many free variables.
template <class T>
Index newton_cost(const WorkingSetProblem<T>& problem, Index n_free);

// Moves toward the free variables' optimum, fixing each that meets a bound on the way, for about
// the time of `budget` SMO steps at most. Returns how many steps' time it took. Where the kernel is
// not positive definite, it changes nothing.
template <class T>
Index run_newton(const WorkingSetProblem<T>& problem, Index max_steps);

}  // namespace kc
