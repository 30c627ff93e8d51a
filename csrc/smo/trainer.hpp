// All the problems of one fit: class pairs, folds, values of C. They run side by side, and share
// packed samples and cached rows.
#pragma once

#include "smo/problems.hpp"
#include "smo/solver.hpp"

namespace kc {

class Trainer {
 public:
  // `samples` lists those of the operator by segment. A sample may be in several.
  Trainer(Operator op, Indices samples, Indices segment_starts, Index cache_bytes);
  ~Trainer();

  std::vector<Outcome> solve(const Problems& problems) const;
  CacheCounts cache_counts() const { return cache_.counts(); }

 private:
  template <class T>
  struct Shared;

  Outcome solve_one(const Problems& problems, Index which) const;
  Outcome solve_movable(Variables& variables, std::span<const Part> parts, double tol,
                        Budget budget) const;

  const Operator operator_;
  const Layout layout_;
  RowCache cache_;
  std::unique_ptr<Shared<double>> exact_;
  std::unique_ptr<Shared<float>> coarse_;
};

}  // namespace kc
