// All the problems of one fit: class pairs, folds, values of C. They run side by side, and share
// packed samples and either stored blocks (bands.hpp) or cached rows.
#pragma once

#include <variant>

#include "smo/bands.hpp"

namespace kc {

class Trainer {
 public:
  // `samples` lists those of the operator by segment. A sample may be in several. If the trainer is
  // `reused` for several calls of `solve`, it keeps more of what it has computed.
  Trainer(Operator op, Indices samples, Indices segment_starts, Index cache_bytes,
          bool reused = false);
  ~Trainer();

  // Calls must not overlap.
  std::vector<Outcome> solve(const Problems& problems);
  CacheCounts cache_counts() const;

 private:
  template <class T>
  struct PrecisionData;

  Outcome solve_large_problem(const Problems& problems, Index problem) const;

  const Operator operator_;
  const SegmentLayout layout_;
  const BlockPlan plan_;
  const std::shared_ptr<const Factor> factor_;
  const Index block_bytes_;
  RowCache cache_;
  std::unique_ptr<PrecisionData<double>> f64_;
  std::unique_ptr<PrecisionData<float>> f32_;
  std::variant<std::unique_ptr<BandSolver<float>>, std::unique_ptr<BandSolver<double>>> bands_;
};

}  // namespace kc
