// All the problems of one fit: class pairs, folds, values of C. They run side by side, and share
// packed samples and cached rows.
#pragma once

#include "smo/solver.hpp"

namespace kc {

// One segment's variables within a problem.
struct Part {
  Index segment;       // -1: the problem has no second part
  Index terms;         // where its p, low and high begin
  Index coefficients;  // where its a begin
};

struct Problems {
  std::span<const std::array<Part, 2>> parts;
  const double *p, *low, *high;
  double* a;  // a feasible start, replaced by the solution
  double epsilon;
  bool grouped;        // whether each part keeps its own sum
  const double* tols;  // by problem
  Index step_limit;    // for each problem; negative: a generous one, so that every fit ends
  bool shrinking;
};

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
  RowCache cache_;
  std::unique_ptr<Shared<double>> exact_;
  std::unique_ptr<Shared<float>> coarse_;
};

}  // namespace kc
