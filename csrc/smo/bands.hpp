// Solves the problems on small segments, such as the pairs of many small classes, from precomputed
// blocks of the Gram matrix.
//
// The problem on segments s and t needs the diagonal blocks K(s, s) and K(t, t), and the cross
// block K(s, t). Each diagonal block is computed once. A single cross block is too small for an
// efficient matrix product, so consecutive segments are joined into row groups and column groups. A
// band is K(row group, column group). It is computed as one product, and all its problems are
// solved while it is still in the processor's cache.
//
// If the diagonal blocks do not all fit in the memory allowed, the column groups are processed in
// several passes, each of which holds only its own diagonal blocks.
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
  // If the solver is `reused`, the bands that fit in `bytes` may be kept for later calls.
  BandSolver(const Operator& op, const SegmentLayout& layout, const BlockPlan& plan,
             const KernelData<double>& f64, const KernelData<T>& kernel_data, Index bytes,
             bool reused);

  // Sets outcomes[problem] for each selected problem. The plan must cover all of them.
  void solve(const Problems& problems, Indices selected, Outcome* outcomes);
  CacheCounts counts() const { return counts_; }

 private:
  // One problem and the band that it needs. `first` and `second` index the plan's small segments.
  struct Job {
    Index pass, row_group, column_group, first, second, problem;
  };
  // The diagonal blocks in precision T and, if T is float32, also in float64 for the refinement.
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
  // These two partition the small segments, and passes_ partitions the column groups.
  const Partition row_groups_, column_groups_;
  // The total size of the diagonal blocks that precede each column group.
  const std::vector<Index> diagonal_bytes_;
  const Partition passes_;

  Index pass_ = -1;
  std::optional<DiagonalStore> diagonal_;
  // The packed samples of each column group in the current pass.
  std::vector<std::unique_ptr<Packed>> columns_;
  // The bands that are kept between calls, by row group and column group.
  std::map<std::pair<Index, Index>, CachedBand> cached_bands_;
  Buffer<T> cached_values_;
  CacheCounts counts_;
};

}  // namespace kc
