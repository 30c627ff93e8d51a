// The subproblem of the decomposition method: the dual restricted to one working set, with all
// other variables fixed. This class gathers the set's block of the Gram matrix and solves the
// subproblem by SMO (steps.hpp), alternating with Newton's method (newton.hpp) when SMO is slow.
#pragma once

#include "smo/columns.hpp"

namespace kc {

// For the cheapest kernels, a row of the block is computed only when SMO first needs it. From about
// 27 features on, computing a single row is limited by the L2 cache, and computing the whole block
// in tiles was faster than computing the half of its rows that SMO uses.
template <class T>
bool computes_rows_lazily(const Gram<T>& gram) {
  constexpr double kLazyBelowCost = 0.6;  // cycles per byte of a kernel entry
  return gram.traits().cost < kLazyBelowCost * sizeof(T);
}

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
    std::vector<double> a;  // the new values of the variables at `positions`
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
  void prepare_rows(const KernelColumns<T>& columns, Indices slots, std::vector<Index> samples);
  void complete_block(const std::vector<Index>& missing);
  const T* compute_row(Index i);

  const T* diagonal_;
  const Gram<T>* gram_ = nullptr;
  std::vector<Index> samples_;
  std::unique_ptr<Packed> packed_rows_, packed_columns_;
  Buffer<T> block_, work_;
  std::vector<const T*> rows_;
  Index rows_computed_ = 0;
  Range padding_{0, 0};  // the padding between the two groups
};

}  // namespace kc
