// The inverted index of one panel of sparse columns. For each feature it holds a posting list: the
// columns that have the feature, with their values. A frequent feature has a dense list instead,
// with one slot for every column, which can be added with vector instructions.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "gram/sparse/postings.hpp"
#include "gram/sparse/sparse.hpp"
#include "runtime/buffer.hpp"
#include "runtime/key_table.hpp"

namespace kc {

static_assert(kSparsePanel == 16 * kPanelColumns);

inline double feature_scale(const double* gammas, Index feature) {
  return gammas ? std::sqrt(gammas[feature]) : 1;
}

class InvertedPanel {
 public:
  InvertedPanel() = default;
  // The features in `excluded`, which must be sorted, contribute nothing to the sums.
  InvertedPanel(const SparseMatrix& data, Indices samples, const double* gammas, Indices excluded);

  Index padded_width() const { return round_up(width_, kSparseRowPadding); }
  // Returns the most rows that `sum_shared` accepts, which is also the most efficient number.
  Index rows_per_call() const {
    return range_starts_.empty() ? kSparsePanel / padded_width() : kRowsPerSweep;
  }

  // Sets sums[i * padded_width() + j] to the sum of shared(x_k, z_k) over the features that row i
  // and column j both have, in increasing order of k. sparse_metrics.hpp defines `shared`. Only the
  // first `width` sums of each row are meaningful.
  void sum_shared(const PostingRoutines& posting_routines, Metric metric, const SparseMatrix& data,
                  Indices rows, Index width, double* sums) const;

 private:
  // A panel that outgrows L2 is swept in ranges of features. Each range is applied to this many
  // rows, so that a list is read from memory once for all the rows that have its feature.
  static constexpr Index kRowsPerSweep = kSumRun;

  // Gives each feature a list and counts the lists' lengths. Returns the list id of each non-zero
  // value, one sample after another.
  Buffer<Index> assign_list_ids(const SparseMatrix& data, Indices samples, Indices excluded);
  // Returns the number of postings from which a list is stored densely.
  Index min_count_for_dense() const;
  // Decides which lists are dense, and where each list begins. It resets the counts of the sparse
  // lists to zero, and returns the best number of feature ranges for sweeping the panel.
  Index lay_out_lists();
  void split_feature_ranges(const SparseMatrix& data, Indices samples, Index ranges);
  // Takes at most kFeatureLookupBatch values of a row, and writes a match for each one whose
  // feature has a list. Returns the number of matches.
  Index find_matches(const SparseMatrix& data, Range values, Match* matches) const;

  const double* gammas_ = nullptr;
  Index width_ = 0;
  Index first_included_list_ = 0;  // the lists before it belong to excluded features
  // The map from a feature to its list id is an array if the feature indices are small enough, and
  // a hash table otherwise. The array's last element stands for all larger indices.
  std::vector<std::int32_t> list_ids_;
  std::optional<KeyTable> hashed_list_ids_;
  std::vector<PostingList> lists_;
  std::vector<Index> range_starts_;  // the feature at which each range but the first begins
  Buffer<double> values_;
  Buffer<std::uint16_t> columns_;
};

}  // namespace kc
