// An active-set Newton method on the free variables of a working set.
//
// The number of SMO steps grows with the condition number of K and, if K is singular, with C. A
// linear kernel or a large C can need billions of steps. With the bounded variables held fixed, the
// problem is an equality-constrained quadratic, which one Cholesky factorisation solves whatever
// its conditioning. If K is singular, the step follows the flat direction until variables reach
// their bounds. This method only ever fixes variables; SMO decides which ones become free.
#pragma once

#include "smo/steps.hpp"

namespace kc {

// Returns a flag for each variable: true if it is neither at a bound nor zero.
template <class T>
std::vector<char> free_variables(const WorkingSetProblem<T>& problem);

// Returns the cost of the factorisation for `n_free` variables, counted in SMO steps.
template <class T>
Index newton_cost(const WorkingSetProblem<T>& problem, Index n_free);

// Moves the free variables toward their optimum, fixing each one that reaches a bound or zero on
// the way. It stops after about the time of `max_steps` SMO steps, and returns the time that it
// took in the same unit. If the kernel is not positive definite, the variables are left unchanged.
template <class T>
Index run_newton(const WorkingSetProblem<T>& problem, Index max_steps);

}  // namespace kc
