// Solves the problems on small segments, such as the pairs of many classes, from stored blocks.
//
// Each segment's own block is computed once. A few segments against several later ones form a band,
// which is one matrix product; its problems are solved while it is in the processor's cache. If the
// segments' own blocks exceed the memory allowed, the later segments are taken in turns.
#pragma once

#include <map>
#include <optional>

#include "smo/pair_gram.hpp"
#include "smo/solver.hpp"

namespace kc {

// T is the precision of the bands.
template <class T>
class BandSolver {
 public:
  // With `keeps_bands`, those that fit in `bytes` stay for later calls.
  BandSolver(const Operator& op, const SegmentLayout& layout, const BlockPlan& plan,
             const KernelData<double>& f64, const KernelData<T>& kernel_data, Index bytes,
             bool keeps_bands);

  // Sets outcomes[which] for each of `chosen`, which the plan must cover.
  void solve(const Problems& problems, Indices chosen, Outcome* outcomes);
  CacheCounts counts() const { return counts_; }

 private:
  struct Job {
    Index turn, run, group, first, second, problem;
  };
  // Own blocks in both precisions.
  struct Diagonal {
    DiagonalBlocks<T> blocks;
    std::optional<DiagonalBlocks<double>> f64;
  };
  struct Kept {
    Index start;
    bool is_filled = false;
  };
  struct Shape {
    Index height, first_column, width;
  };
  struct Band;
  using Jobs = std::span<const Job>;

  Diagonal diagonal_of(Range segments) const;
  bool is_in_turn(Range segments) const;
  Range columns_of(Index group) const;
  Shape shape_of(Index run, Index group) const;
  void reserve_bands(Jobs jobs);
  void count_rows(Jobs jobs);
  void start_turn(Index turn);
  void solve_run(const Problems& problems, Jobs jobs, Outcome* outcomes);
  Band band_for(const Job& job, const Packed* rows);
  Outcome solve_job(const Problems& problems, const Job& job, const Diagonal& first,
                    const Band& band) const;

  const Gram<T>& gram_;
  const Gram<double>& f64_gram_;
  const SegmentLayout& layout_;
  const BlockPlan& plan_;
  const KernelData<double>& f64_;
  const KernelData<T>& kernel_data_;
  const Index bytes_;
  bool wants_bands_;
  // A band's rows are a run of segments, and its columns a group. A turn is some of the groups.
  const Partition runs_, groups_;
  const std::vector<Index> group_bytes_;  // of the own blocks before each group
  const Partition turns_;

  Index turn_ = -1;
  std::optional<Diagonal> diagonal_;
  std::vector<std::unique_ptr<Packed>> columns_;  // by group, for this turn
  std::map<std::pair<Index, Index>, Kept> kept_;  // by run and group
  Buffer<T> kept_values_;
  CacheCounts counts_;
};

}  // namespace kc
