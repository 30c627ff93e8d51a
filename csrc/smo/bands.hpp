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
             bool reused);

  // Sets outcomes[which] for each of `chosen`, which the plan must cover.
  void solve(const Problems& problems, Indices selected, Outcome* outcomes);
  CacheCounts counts() const { return counts_; }

 private:
  struct Job {
    Index pass, row_group, column_group, first, second, problem;
  };
  // Own blocks in both precisions.
  struct DiagonalStore {
    DiagonalBlocks<T> blocks;
    std::optional<DiagonalBlocks<double>> f64;
  };
  struct CachedBand {
    Index start;
    bool is_filled = false;
  };
  struct BandShape {
    Index height, first_column, width;
  };
  struct Band;
  using Jobs = std::span<const Job>;

  DiagonalStore compute_diagonal_blocks(Range segments) const;
  bool is_in_pass(Range segments) const;
  Range columns_of(Index column_group) const;
  BandShape shape_of(Index row_group, Index column_group) const;
  void reserve_bands(Jobs jobs);
  void update_cache_counts(Jobs jobs);
  void start_pass(Index pass);
  void solve_row_group(const Problems& problems, Jobs jobs, Outcome* outcomes);
  Band band_for(const Job& job, const Packed* rows);
  Outcome solve_job(const Problems& problems, const Job& job, const DiagonalStore& first,
                    const Band& band) const;

  const Gram<T>& gram_;
  const Gram<double>& f64_gram_;
  const SegmentLayout& layout_;
  const BlockPlan& plan_;
  const KernelData<double>& f64_kernel_data_;
  const KernelData<T>& kernel_data_;
  const Index max_bytes_;
  bool caches_bands_;
  // A band's rows are a run of segments, and its columns a group. A turn is some of the groups.
  const Partition row_groups_, column_groups_;
  const std::vector<Index> diagonal_bytes_;  // of the own blocks before each group
  const Partition passes_;

  Index pass_ = -1;
  std::optional<DiagonalStore> diagonal_;
  std::vector<std::unique_ptr<Packed>> columns_;                // by group, for this turn
  std::map<std::pair<Index, Index>, CachedBand> cached_bands_;  // by run and group
  Buffer<T> cached_values_;
  CacheCounts counts_;
};

}  // namespace kc
