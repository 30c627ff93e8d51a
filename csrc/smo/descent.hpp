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
struct Arithmetic {
  std::vector<T> diagonal;
  ErrorFactors factors;
};

struct Budget {
  Index variables, step_limit;  // of the whole problem
  bool shrinking, exact_outcome;
  Index steps_taken = 0;
  bool dragging = false;  // SMO has proved slow on this problem
  bool is_spent() const { return steps_taken >= step_limit; }
};

template <class T>
class Descent {
 public:
  // `start` is the support of the whole problem, of which `variables` may be a part.
  Descent(const Arithmetic<T>& arithmetic, Budget& budget, const Variables& variables,
          const SparseCoefficients& start);

  // Lowers the gap to `tol`, if the budget and T's rounding allow it. Single precision stops short
  // of `tol` by its expected error. An overflow ends it, and shows in the gradient.
  void run(Variables& variables, const Columns<T>& columns, double tol);

  // The weight of all changes so far, by the factors for updates, which bounds their drift.
  double travelled() const { return travelled_; }

 private:
  void descend(Variables& variables, const Columns<T>& columns);
  bool round(Variables& variables, const GroupThresholds& thresholds, const Columns<T>& columns,
             Indices set, Goal goal);
  void shrink(Variables& variables, const Columns<T>& columns, Indices active_set);
  double noise(double energy) const;
  double target(const GroupThresholds& thresholds) const;

  const Arithmetic<T>& arithmetic_;
  Budget& budget_;
  Subproblem<T> subproblem_;
  double tol_ = 0, typical_size_ = 0;
  double energy_ = 0;  // sum (a size)^2
  double travelled_ = 0;
  bool stalled_ = false;
};

}  // namespace kc
