// One working set as a problem of its own, with the rows of its Gram matrix.
#pragma once

#include "smo/columns.hpp"

namespace kc {

// The cheapest rows are made one at a time, when SMO first needs them. From about 27 features on, a
// lone row waits on L2, and the whole block in tiles was faster than the half of it that SMO uses.
template <class T>
bool computes_rows_lazily(const Gram<T>& gram) {
  constexpr double kLazyBelowCost = 0.6;  // cycles for each byte of an entry
  return gram.traits().cost < kLazyBelowCost * sizeof(T);
}

struct InnerStopping {
  double gap;
  Index step_limit;
  // Whether the set's optimum is near enough to the problem's that Newton's method pays early.
  bool prefer_newton;
};

template <class T>
class Subproblem {
 public:
  struct Result {
    std::vector<double> a;  // for `positions`
    Index steps;
  };

  // `diagonal` is by sample.
  explicit Subproblem(const T* diagonal) : diagonal_(diagonal) {}

  // Runs SMO on the variables at `positions` until they reach the goal.
  Result solve(const Variables& variables, const GroupThresholds& thresholds,
               const KernelColumns<T>& columns, Indices positions, InnerStopping stopping);

  // K(set, set) times the changes from `before` to the last result, from the rows that it made.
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
  Range padding_{0, 0};  // between the two groups
};

}  // namespace kc
