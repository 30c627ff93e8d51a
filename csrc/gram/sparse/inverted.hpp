// For each feature, the columns of one panel that have it.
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
  // The features in `left_out`, which rise, count for nothing.
  InvertedPanel(const SparseMatrix& data, Indices samples, const double* gammas, Indices excluded);

  Index padded_width() const { return round_up(width_, kSparseRowPadding); }
  // The most rows that `sum_shared` takes, and the best number to give it.
  Index rows_per_call() const {
    return range_starts_.empty() ? kSparsePanel / padded_width() : kRowsPerSweep;
  }

  // sums[i line_size() + j] = the sum of shared(x_k, z_k) over the features that row i and column j
  // both have, in their order. Only the first `width` sums of each row are meaningful.
  void sum_shared(const PostingRoutines& posting_routines, Metric metric, const SparseMatrix& data,
                  Indices rows, Index width, double* sums) const;

 private:
  // A panel that outgrows L2 is swept in ranges of features, each for this many rows, so that a
  // list comes from memory once for all the rows that have its feature.
  static constexpr Index kRowsPerSweep = kSumRun;

  // The number of each value's list, sample after sample. It counts the lists' lengths too.
  Buffer<Index> assign_list_ids(const SparseMatrix& data, Indices samples, Indices excluded);
  // From how many columns on a feature is kept as a dense line.
  Index min_count_for_dense() const;
  // Decides which lists are dense lines, and where each begins. It leaves the others empty, and
  // returns how many ranges of features the panel is best swept in.
  Index lay_out_lists();
  void split_feature_ranges(const SparseMatrix& data, Indices samples, Index ranges);
  // Writes a match for each of at most kBatch values whose feature has a list; returns how many.
  Index find_matches(const SparseMatrix& data, Range values, Match* matches) const;

  const double* gammas_ = nullptr;
  Index width_ = 0;
  Index first_included_list_ = 0;  // those before it belong to the features that are left out
  // A feature's list has its number in an array, if the features are few enough, or else in a hash
  // table. The array's last place stands for all later features.
  std::vector<std::int32_t> list_ids_;
  std::optional<KeyTable> hashed_list_ids_;
  std::vector<PostingList> lists_;
  std::vector<Index> range_starts_;  // the feature at which each range but the first begins
  Buffer<double> values_;
  Buffer<std::uint16_t> columns_;
};

}  // namespace kc
