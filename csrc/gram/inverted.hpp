// For each feature, the columns of one panel that have it.
#pragma once

#include <algorithm>
#include <cmath>

#include "gram/blend.hpp"
#include "gram/sparse.hpp"
#include "runtime/buffer.hpp"
#include "runtime/key_table.hpp"

namespace kc {

// A panel's line of sums stays in L1, and its lists are long enough to repay looking them up.
constexpr Index kSparsePanel = 16 * kPanelColumns;

inline double scale_of(const double* gammas, Index feature) {
  return gammas ? std::sqrt(gammas[feature]) : 1;
}

class InvertedPanel {
 public:
  InvertedPanel() = default;
  // With `lines`, popular features are kept as dense lines, which suits only a linear metric.
  InvertedPanel(const SparseMatrix& data, Indices samples, const double* gammas, bool lines);

  // sums[j] = the sum of Metric::shared(x_k, z_k) over the features of both x and column j, in
  // their order. There must be room for kSparsePanel sums.
  //
  // A panel is seldom in L2, and a feature takes three loads that each wait for the last. So each
  // stage runs for a batch of features, and asks for what the next one reads.
  template <class Metric>
  void sum_shared(const SparseMatrix& data, Index sample, double* sums) const {
    constexpr Index kBatch = 64;
    std::fill_n(sums, round_up(width_, kLineUnit), 0.0);
    const Range row{data.starts[sample], data.starts[sample + 1]};
    for (Index b = 0; b < ceil_div(row.size(), kBatch); ++b) {
      const Range batch = piece(row, kBatch, b);
      Index lists[kBatch], places[kBatch], count = 0;
      for (Index at = batch.begin; at < batch.end; ++at) features_.prefetch(data.features[at]);
      for (Index at = batch.begin; at < batch.end; ++at) {
        lists[count] = features_.find(data.features[at]), places[count] = at;
        __builtin_prefetch(&starts_[lists[count] + 1]);
        count += lists[count] != KeyTable::kAbsent;
      }
      for (Index k = 0; k < count; ++k) {
        __builtin_prefetch(&list_of(lists[k]).front());
        __builtin_prefetch(&list_of(lists[k]).back());
      }
      for (Index k = 0; k < count; ++k) {
        const double x = data.values[places[k]] * scale_of(gammas_, data.features[places[k]]);
        const auto list = list_of(lists[k]);
        if (Metric::kIsLinear && is_popular(list)) {
          add_line_(Metric::shared(x, 1), &lines_[list.front().column], width_, sums);
        } else {
          for (const Posting& z : list) sums[z.column] += Metric::shared(x, z.value);
        }
      }
    }
  }

 private:
  struct Posting {
    double value;
    Index column;
  };

  std::span<const Posting> list_of(Index number) const {
    return {postings_.data() + starts_[number], postings_.data() + starts_[number + 1]};
  }
  // A feature that one column in eight has is faster to add as a dense line.
  bool is_popular(std::span<const Posting> list) const {
    return list.size() >= 12 && 8 * std::ssize(list) >= width_;
  }
  void spread_popular();

  decltype(BlendRoutines<double>::add_line) add_line_ = routines<BlendRoutines<double>>().add_line;
  const double* gammas_ = nullptr;
  Index width_ = 0;
  KeyTable features_;
  std::vector<Index> starts_;
  std::vector<Posting> postings_;
  Buffer<double> lines_;  // a popular list's first posting has its line's place for a column
};

}  // namespace kc
