#include "gram/sparse/sparse.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "gram/indexed.hpp"
#include "gram/kernel_table.hpp"
#include "gram/linear/factor.hpp"
#include "gram/sparse/inverted.hpp"
#include "gram/sparse/sparse_metrics.hpp"
#include "gram/sparse/sparse_offsets.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

struct SparsePacked : PackedSelection {
  using PackedSelection::PackedSelection;
  // These are set only for distances; DistanceTerms describes them. `norms` is padded with 1, so
  // that the padding seldom triggers the test for cancellation.
  std::vector<double> norms, offsets;
  std::vector<InvertedPanel> panels;

  DistanceTerms terms_from(Index first) const {
    return {&norms[first], offsets.empty() ? nullptr : &offsets[first], std::ssize(norms)};
  }
};

class SparseGram final : public Gram<double> {
 public:
  SparseGram(const Formula& formula, const SparseMatrix& left, const SparseMatrix& right,
             double overlap, std::vector<Index> offset_features)
      : formula_(formula),
        left_(left),
        right_(right),
        overlap_(overlap),
        offset_features_(std::move(offset_features)) {
    if (formula.gammas != nullptr) formula_.gamma = 1;
    for (Index feature : offset_features_) offset_weights_.push_back(weight_of(feature));
  }

  // An entry of a full panel costs about 11 + overlap cycles, and an entry of a panel of 16 columns
  // three times as much. The estimate lies between the two.
  Traits traits() const override {
    return {.cost = 21 + overlap_ + kOffsetDifferenceCost * std::ssize(offset_features_),
            .block_columns = kSparsePanel,
            .bitwise_symmetric = true};
  }

  std::unique_ptr<Packed> pack_rows(Selection rows) const override { return pack(rows); }

  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    auto packed = pack(columns);
    packed->panels.resize(ceil_div(columns.size(), kSparsePanel));
    parallel_for(std::ssize(packed->panels), [&](Index p) {
      const Indices samples = slice(columns.samples, piece({0, columns.size()}, kSparsePanel, p));
      packed->panels[p] =
          InvertedPanel(side(columns.side), samples, formula_.gammas, offset_features_);
    });
    return packed;
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, double* out,
            Index stride) const override {
    fill_with(&SparseGram::map, rows, r, columns, c, out, stride);
  }

  const Formula* formula() const override { return &formula_; }

  void fill_sums(const Packed& rows, Range r, const Packed& columns, Range c, double* out,
                 Index stride) const override {
    fill_with(&SparseGram::scale_sums, rows, r, columns, c, out, stride);
  }

  void diagonal(Selection samples, double* out) const override {
    const SparseMatrix& data = side(samples.side);
    for (Index i = 0; i < samples.size(); ++i)
      out[i] = metric_by_merging(data, samples.samples[i], data, samples.samples[i]);
    map(out, samples.size());
  }

  // Sparse rows are always summed in float64, so only the magnitudes matter.
  EntryBounds bounds(Selection samples) const override {
    const SparseMatrix& data = side(samples.side);
    EntryBounds result;
    for (Index sample : samples.samples) {
      const Range row{data.starts[sample], data.starts[sample + 1]};
      double squared_norm = 0;
      for (Index at = row.begin; at < row.end; ++at) {
        squared_norm +=
            std::pow(data.values[at] * feature_scale(formula_.gammas, data.features[at]), 2);
      }
      const Summation sum{
          .features = 1.0 * row.size(), .roundings = 1, .typical_roundings = 1, .far_threshold = 0};
      result.push_back({kernel_row_.bound(formula_, {sum, {squared_norm, 1}}).magnitude, 0});
    }
    return result;
  }

 private:
  const SparseMatrix& side(Side which) const { return which == Side::left ? left_ : right_; }

  double weight_of(Index feature) const { return formula_.gammas ? formula_.gammas[feature] : 1; }

  void fill_with(void (SparseGram::*finish)(double*, Index) const, const Packed& packed_rows,
                 Range r, const Packed& packed_columns, Range c, double* out, Index stride) const {
    const auto& rows = static_cast<const SparsePacked&>(packed_rows);
    const auto& columns = static_cast<const SparsePacked&>(packed_columns);
    Buffer<double> buffer;
    for (Index p = 0; p < ceil_div(c.size(), kSparsePanel); ++p) {
      const Range column_range = piece(c, kSparsePanel, p);
      const InvertedPanel& panel = columns.panels[column_range.begin / kSparsePanel];
      const Index sums_stride = panel.padded_width(), group = panel.rows_per_call();
      buffer.reserve(std::min(group, r.size()) * sums_stride);
      double* sums = buffer.data();
      for (Index g = 0; g < ceil_div(r.size(), group); ++g) {
        const Range row_range = piece(r, group, g);
        panel.sum_shared(posting_routines_, metric_, side(rows.side),
                         slice(rows.samples, row_range), column_range.size(), sums);
        for (Index i = 0; metric_ != Metric::dot && i < row_range.size(); ++i)
          finish_distances(rows, row_range.begin + i, columns, column_range,
                           sums + i * sums_stride);
        (this->*finish)(sums, (row_range.size() - 1) * sums_stride + column_range.size());
        for (Index i = 0; i < row_range.size(); ++i) {
          std::copy_n(
              sums + i * sums_stride, column_range.size(),
              out + (row_range.begin + i - r.begin) * stride + (column_range.begin - c.begin));
        }
      }
    }
  }

  // The Gaussian's map receives its exponent.
  void scale_sums(double* values, Index count) const {
    if (kernel_row_.expands_distance)
      posting_routines_.scale(-formula_.gamma * std::numbers::log2e, count, values);
  }

  void map(double* values, Index count) const {
    scale_sums(values, count);
    if (!is_linear_) kernel_row_.f64.map(formula_, values, count);
  }

  std::unique_ptr<SparsePacked> pack(Selection selection) const {
    auto packed = std::make_unique<SparsePacked>(selection);
    if (metric_ == Metric::dot) return packed;
    const SparseMatrix& data = side(selection.side);
    const Index stride = round_up(selection.size(), kSparseRowPadding);
    const Index offset_count = std::ssize(offset_features_);
    packed->norms.assign(stride, 1);
    packed->offsets.resize(offset_count * stride);
    with_sparse_metric(metric_, [&]<class M>(M) {
      for (Index i = 0; i < selection.size(); ++i) {
        const Range row{data.starts[selection.samples[i]], data.starts[selection.samples[i] + 1]};
        double sum = 0;
        for (Index at = row.begin, k = 0; at < row.end; ++at) {
          const Index feature = data.features[at];
          while (k < offset_count && offset_features_[k] < feature) ++k;
          if (k < offset_count && offset_features_[k] == feature) {
            packed->offsets[k * stride + i] = data.values[at];
          } else {
            sum += M::term(data.values[at] * feature_scale(formula_.gammas, feature), 0.0);
          }
        }
        packed->norms[i] = sum;
      }
    });
    return packed;
  }

  // A distance that suffers cancellation is recomputed from direct differences.
  void finish_distances(const SparsePacked& rows, Index i, const SparsePacked& columns,
                        Range column_range, double* sums) const {
    const bool any_cancelled = posting_routines_.finish_distances(
        metric_, rows.terms_from(i), columns.terms_from(column_range.begin), offset_weights_.data(),
        std::ssize(offset_weights_), column_range.size(), sums);
    if (!any_cancelled) return;
    for (Index j = 0; j < column_range.size(); ++j) {
      if (sums[j] >= 0) continue;
      sums[j] = metric_by_merging(side(rows.side), rows.samples[i], side(columns.side),
                                  columns.samples[column_range.begin + j]);
    }
  }

  // Computes the metric from its definition, by merging the two rows' sorted features.
  double metric_by_merging(const SparseMatrix& a, Index i, const SparseMatrix& b, Index j) const {
    return with_sparse_metric(metric_, [&]<class M>(M) {
      double sum = 0;
      merge_rows(a, i, b, j, [&](Index feature, double x, double z) {
        sum += weight_of(feature) * M::term(x, z);
        return true;
      });
      return sum;
    });
  }

  const PostingRoutines& posting_routines_ = routines<PostingRoutines>();
  Formula formula_;
  const KernelRow& kernel_row_ = row_of(formula_);
  const Metric metric_ = kernel_row_.metric;
  const bool is_linear_ = is_linear(formula_);
  const SparseMatrix left_, right_;
  const double overlap_;
  // These depend only on the right side, so an entry does not depend on its batch of queries.
  const std::vector<Index> offset_features_;
  std::vector<double> offset_weights_;
};

}  // namespace

SparseSide::SparseSide(const Formula& formula, const SparseMatrix& right, double overlap)
    : formula_(formula),
      right_(right),
      overlap_(overlap),
      offset_features_(offset_features(formula, right)) {}

Operator SparseSide::against(const SparseMatrix& left) const {
  return with_rounded_f32(
      std::make_shared<SparseGram>(formula_, left, right_, overlap_, offset_features_));
}

Operator sparse_operator(const Formula& formula, const SparseMatrix& left,
                         const SparseMatrix& right, double overlap) {
  Operator op = SparseSide(formula, right, overlap).against(left);
  if (is_linear(formula))
    op.make_factor = [right] { return std::make_shared<LinearFactor>(right); };
  return op;
}

// Compares the cycles for one entry, with the dense engine at a mix of float32 and float64.
bool is_dense_faster(Index features, double overlap) {
  return (features + 12) / 12.0 < 4 + 2 * overlap;
}

}  // namespace kc
