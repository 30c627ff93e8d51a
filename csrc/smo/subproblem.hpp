// The subproblem of the decomposition method: the dual restricted to one working set, with all
// other variables fixed. This class solves it by SMO (steps.hpp), alternating with Newton's method
// (newton.hpp) when SMO is slow.
#pragma once

#include "smo/working_set_block.hpp"

namespace kc {

// When to stop optimising a working set: at this KKT gap, or after this many steps.
struct InnerStopping {
  double gap;
  Index step_limit;
  // True if the subproblem's optimum is so close to that of the whole problem that it pays to
  // switch to Newton's method early.
  bool prefer_newton;
};

template <class T>
class Subproblem {
 public:
  struct Result {
    // The new values of the variables at `positions`, and their gradient as SMO has tracked it.
    // That is good enough to choose a working set, but has no error bound.
    std::vector<double> a, gradient;
    Index steps;
  };

  // `diagonal` holds K_ii, indexed by sample.
  explicit Subproblem(const T* diagonal) : diagonal_(diagonal) {}

  // Optimises the variables at `positions` until `stopping` is met. `variables` is not changed.
  Result solve(const Variables& variables, const GroupThresholds& thresholds,
               const KernelColumns<T>& columns, Indices positions, InnerStopping stopping);

  // Returns K(set, set) (result.a - before), the change in the working set's own gradient. It
  // reuses the rows that the last call of `solve` computed.
  std::vector<double> product(std::span<const double> before, const Result& result) const;

 private:
  const T* diagonal_;
  WorkingSetBlock<T> block_;
  Buffer<T> work_;
  Range padding_{0, 0};  // the padding between the two groups
};

}  // namespace kc
