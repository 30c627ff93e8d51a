// For each feature, the columns of one panel that have it.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "gram/postings.hpp"
#include "gram/sparse.hpp"
#include "runtime/buffer.hpp"
#include "runtime/key_table.hpp"

namespace kc {

static_assert(kSparsePanel == 16 * kPanelColumns);

inline double scale_of(const double* gammas, Index feature) {
  return gammas ? std::sqrt(gammas[feature]) : 1;
}

class InvertedPanel {
 public:
  InvertedPanel() = default;
  // The features in `left_out`, which rise, count for nothing.
  InvertedPanel(const SparseMatrix& data, Indices samples, const double* gammas, Indices left_out);

  Index line_size() const { return round_up(width_, kLineUnit); }

  // sums[j] = the sum of shared(x_k, z_k) over the features of both x and column j, in their order.
  // There must be room for line_size() sums.
  void sum_shared(const PostingRoutines& loops, Metric metric, const SparseMatrix& data,
                  Index sample, double* sums) const;

 private:
  // The number of each value's list, sample after sample. It counts the lists' lengths too.
  Buffer<Index> number_features(const SparseMatrix& data, Indices samples, Indices left_out);
  // Decides which lists are dense lines, and where each begins. It leaves the others empty.
  void lay_out_lists();

  const double* gammas_ = nullptr;
  Index width_ = 0;
  Index first_list_ = 0;  // those before it belong to the features that are left out
  // A feature's list has its number in an array, if the features are few enough, or else in a hash
  // table. The array's last place stands for all later features.
  std::vector<std::int32_t> numbers_;
  std::optional<KeyTable> hashed_numbers_;
  std::vector<PostingList> lists_;
  Buffer<double> values_;
  Buffer<std::uint16_t> columns_;
};

}  // namespace kc
