// Conjugate gradients on a working set's free variables.
//
// SMO's steps grow with the condition number and, where the Gram matrix is singular, with C: a
// linear kernel or a large C can need billions. Conjugate directions cross such a valley, or run
// along its floor to a bound, in a few moves. SMO still decides which variables become free.
#pragma once

#include "smo/steps.hpp"

namespace kc {

// Lowers the objective until the free variables' slopes agree within `stop` units, for about the
// time of `budget` SMO steps at most. Returns how many steps' time it took.
template <class T>
Index descend_conjugate(const SetProblem<T>& problem, double stop, Index budget);

}  // namespace kc
