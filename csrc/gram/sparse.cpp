#include "gram/sparse.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "gram/blend.hpp"
#include "gram/indexed.hpp"
#include "gram/tiles.hpp"
#include "runtime/key_table.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// A panel's line of sums stays in L1, and its lists are long enough to repay looking them up.
constexpr Index kSparsePanel = 16 * kPanelColumns;
// A feature that one column in this many has is faster to add as a dense line.
constexpr Index kPopularShare = 8, kLeastPopular = 12;
// A distance below this share of its two samples' own terms has lost digits, and is found again.
constexpr double kCancellation = 1.0 / 64;

// A metric is the sum of term(x_k, z_k). Over the features that both samples have, it is the sum of
// shared(x, z) = term(x, z) - term(x, 0) - term(0, z); add each sample's sum of term(x, 0) to that.
// Where that is linear in z, a popular feature can be added as a dense line, with the same bits.
struct Dot {
  static constexpr bool kIsLinear = true;
  static constexpr bool kIsDistance = false;
  static double term(double x, double z) { return x * z; }
  static double shared(double x, double z) { return x * z; }
};
struct Squared {
  static constexpr bool kIsLinear = true;
  static constexpr bool kIsDistance = true;
  static double term(double x, double z) { return (x - z) * (x - z); }
  static double shared(double x, double z) { return -2 * x * z; }
};
struct Manhattan {
  static constexpr bool kIsLinear = false;
  static constexpr bool kIsDistance = true;
  static double term(double x, double z) { return std::abs(x - z); }
  static double shared(double x, double z) { return std::abs(x - z) - (std::abs(x) + std::abs(z)); }
};
struct ChiSquared {
  static constexpr bool kIsLinear = false;
  static constexpr bool kIsDistance = true;
  static double term(double x, double z) { return x == z ? 0 : (x - z) * ((x - z) / (x + z)); }
  static double shared(double x, double z) { return term(x, z) - (x + z); }
};

struct Posting {
  double value;
  Index column;
};

// For each feature, the columns of one panel that have it.
struct Panel {
  KeyTable features;
  std::vector<Index> starts;
  std::vector<Posting> postings;
  Index width = 0;
  std::vector<double> lines;  // of the popular features; the first posting's column says where

  bool is_popular(Index list) const {
    const Index count = starts[list + 1] - starts[list];
    return count >= kLeastPopular && count * kPopularShare >= width;
  }

  void spread_popular() {
    for (Index list = 0; list < features.size(); ++list) {
      if (!is_popular(list)) continue;
      const Index first = std::ssize(lines);
      lines.resize(first + width);
      for (Index at = starts[list]; at < starts[list + 1]; ++at)
        lines[first + postings[at].column] = postings[at].value;
      postings[starts[list]].column = first;
    }
  }
};

struct SparsePacked : PackedSelection {
  using PackedSelection::PackedSelection;
  std::vector<double> own;  // each sample's distance from zero
  std::vector<Panel> panels;
};

template <class Metric>
class SparseGram final : public Gram<double> {
 public:
  SparseGram(const Formula& formula, const SparseMatrix& left, const SparseMatrix& right,
             double overlap)
      : formula_(formula), left_(left), right_(right), overlap_(overlap) {
    if (formula.gammas != nullptr) formula_.gamma = 1;
  }

  Traits traits() const override { return {.cost = 21 + overlap_, .block_columns = kSparsePanel}; }

  std::unique_ptr<Packed> pack_rows(Selection rows) const override { return pack(rows); }

  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    auto packed = pack(columns);
    packed->panels.resize(ceil_div(columns.size(), kSparsePanel));
    parallel_for(std::ssize(packed->panels), [&](Index p) {
      packed->panels[p] = invert(
          side(columns.side), slice(columns.samples, piece({0, columns.size()}, kSparsePanel, p)));
    });
    return packed;
  }

  void fill(const Packed& packed_rows, Range r, const Packed& packed_columns, Range c, double* out,
            Index stride) const override {
    const auto& rows = static_cast<const SparsePacked&>(packed_rows);
    const auto& columns = static_cast<const SparsePacked&>(packed_columns);
    alignas(64) double sums[kSparsePanel];
    for (Index p = 0; p < ceil_div(c.size(), kSparsePanel); ++p) {
      const Range across = piece(c, kSparsePanel, p);
      for (Index i = r.begin; i < r.end; ++i) {
        std::fill_n(sums, std::min(kSparsePanel, std::ssize(columns.samples) - across.begin), 0.0);
        add_shared(side(rows.side), rows.samples[i], columns.panels[across.begin / kSparsePanel],
                   sums);
        if constexpr (Metric::kIsDistance) finish_distances(rows, i, columns, across, sums);
        map(sums, across.size());
        std::copy_n(sums, across.size(), out + (i - r.begin) * stride + (across.begin - c.begin));
      }
    }
  }

  void diagonal(Selection samples, double* out) const override {
    const SparseMatrix& data = side(samples.side);
    for (Index i = 0; i < samples.size(); ++i)
      out[i] = merged(data, samples.samples[i], data, samples.samples[i]);
    map(out, samples.size());
  }

 private:
  const SparseMatrix& side(Side which) const { return which == Side::left ? left_ : right_; }

  double scale(Index feature) const {
    return formula_.gammas ? std::sqrt(formula_.gammas[feature]) : 1;
  }

  void map(double* values, Index count) const {
    if (formula_.form == Form::gaussian) {
      const double factor = -formula_.gamma * std::numbers::log2e;
      for (Index j = 0; j < count; ++j) values[j] *= factor;
    }
    if (formula_.form != Form::linear) tiles_.map(formula_, values, count);
  }

  std::unique_ptr<SparsePacked> pack(Selection selection) const {
    auto packed = std::make_unique<SparsePacked>(selection);
    if constexpr (Metric::kIsDistance) {
      const SparseMatrix& data = side(selection.side);
      for (Index sample : selection.samples) {
        double sum = 0;
        for (Index at = data.starts[sample]; at < data.starts[sample + 1]; ++at) {
          sum += Metric::term(data.values[at] * scale(data.features[at]), 0);
        }
        packed->own.push_back(sum);
      }
    }
    return packed;
  }

  Panel invert(const SparseMatrix& data, Indices samples) const {
    Panel panel;
    std::vector<Index> lists;
    for (Index sample : samples) {
      for (Index at = data.starts[sample]; at < data.starts[sample + 1]; ++at) {
        lists.push_back(panel.features.insert(data.features[at]));
      }
    }
    panel.starts.resize(panel.features.size() + 2);
    for (Index list : lists) ++panel.starts[list + 2];
    std::partial_sum(panel.starts.begin(), panel.starts.end(), panel.starts.begin());
    panel.postings.resize(lists.size());
    auto list = lists.begin();
    for (Index column = 0; column < std::ssize(samples); ++column) {
      for (Index at = data.starts[samples[column]]; at < data.starts[samples[column] + 1]; ++at) {
        panel.postings[panel.starts[*list++ + 1]++] = {data.values[at] * scale(data.features[at]),
                                                       column};
      }
    }
    panel.width = std::ssize(samples);
    if constexpr (Metric::kIsLinear) panel.spread_popular();
    return panel;
  }

  void add_shared(const SparseMatrix& data, Index sample, const Panel& panel, double* sums) const {
    for (Index at = data.starts[sample]; at < data.starts[sample + 1]; ++at) {
      const Index list = panel.features.find(data.features[at]);
      if (list == KeyTable::kAbsent) continue;
      const double x = data.values[at] * scale(data.features[at]);
      if (Metric::kIsLinear && panel.is_popular(list)) {
        blend_.add({sums, 1, panel.width, 0}, 1, Metric::shared(x, 1),
                   &panel.lines[panel.postings[panel.starts[list]].column]);
        continue;
      }
      const Posting* end = panel.postings.data() + panel.starts[list + 1];
#pragma GCC unroll 4
      for (const Posting* z = panel.postings.data() + panel.starts[list]; z != end; ++z) {
        sums[z->column] += Metric::shared(x, z->value);
      }
    }
  }

  void finish_distances(const SparsePacked& rows, Index i, const SparsePacked& columns,
                        Range across, double* sums) const {
    const double mine = rows.own[i], *theirs = &columns.own[across.begin];
    Index spoilt = 0;  // this loop vectorises, and the next one seldom runs
    for (Index j = 0; j < across.size(); ++j) {
      sums[j] += mine + theirs[j];
      spoilt |= std::bit_cast<Index>(sums[j] > kCancellation * (mine + theirs[j]) ? 0.0 : 1.0);
    }
    for (Index j = 0; spoilt && j < across.size(); ++j) {
      if (sums[j] > kCancellation * (mine + theirs[j])) continue;
      sums[j] = merged(side(rows.side), rows.samples[i], side(columns.side),
                       columns.samples[across.begin + j]);
    }
  }

  // The metric from its definition, walking both rows.
  double merged(const SparseMatrix& a, Index i, const SparseMatrix& b, Index j) const {
    double sum = 0;
    for (Index p = a.starts[i], q = b.starts[j]; p < a.starts[i + 1] || q < b.starts[j + 1];) {
      const bool in_a =
          p < a.starts[i + 1] && (q == b.starts[j + 1] || a.features[p] <= b.features[q]);
      const bool in_b =
          q < b.starts[j + 1] && (p == a.starts[i + 1] || b.features[q] <= a.features[p]);
      const Index feature = in_a ? a.features[p] : b.features[q];
      const double term = Metric::term(in_a ? a.values[p++] : 0, in_b ? b.values[q++] : 0);
      sum += formula_.gammas ? formula_.gammas[feature] * term : term;
    }
    return sum;
  }

  const TileRoutines<double>& tiles_ = routines<TileRoutines<double>>();
  const BlendRoutines<double>& blend_ = routines<BlendRoutines<double>>();
  Formula formula_;
  const SparseMatrix left_, right_;
  const double overlap_;
};

}  // namespace

Operator sparse_operator(const Formula& formula, const SparseMatrix& left,
                         const SparseMatrix& right, double overlap) {
  const auto with = [&]<class M>(M) {
    return with_rounded_twin(std::make_shared<SparseGram<M>>(formula, left, right, overlap));
  };
  switch (metric_of(formula.form)) {
    case Metric::squared:
      return with(Squared{});
    case Metric::manhattan:
      return with(Manhattan{});
    case Metric::chi_squared:
      return with(ChiSquared{});
    default:
      return with(Dot{});
  }
}

}  // namespace kc
