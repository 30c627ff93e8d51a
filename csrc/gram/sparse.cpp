#include "gram/sparse.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "gram/indexed.hpp"
#include "gram/inverted.hpp"
#include "gram/tiles.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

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

struct SparsePacked : PackedSelection {
  using PackedSelection::PackedSelection;
  std::vector<double> own;  // each sample's distance from zero
  std::vector<InvertedPanel> panels;
};

template <class Metric>
class SparseGram final : public Gram<double> {
 public:
  SparseGram(const Formula& formula, const SparseMatrix& left, const SparseMatrix& right,
             double overlap)
      : formula_(formula), left_(left), right_(right), overlap_(overlap) {
    if (formula.gammas != nullptr) formula_.gamma = 1;
  }

  Traits traits() const override {
    return {.cost = 21 + overlap_, .block_columns = kSparsePanel, .mirrors_exactly = true};
  }

  std::unique_ptr<Packed> pack_rows(Selection rows) const override { return pack(rows); }

  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    auto packed = pack(columns);
    packed->panels.resize(ceil_div(columns.size(), kSparsePanel));
    parallel_for(std::ssize(packed->panels), [&](Index p) {
      const Indices samples = slice(columns.samples, piece({0, columns.size()}, kSparsePanel, p));
      packed->panels[p] =
          InvertedPanel(side(columns.side), samples, formula_.gammas, Metric::kIsLinear);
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
        columns.panels[across.begin / kSparsePanel].template sum_shared<Metric>(
            side(rows.side), rows.samples[i], sums);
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

  // These rows are always summed in double precision, so only the magnitudes matter.
  EntryBounds bounds(Selection samples) const override {
    const SparseMatrix& data = side(samples.side);
    EntryBounds found;
    for (Index sample : samples.samples) {
      const Range row{data.starts[sample], data.starts[sample + 1]};
      double squared_norm = 0;
      for (Index at = row.begin; at < row.end; ++at) {
        squared_norm += std::pow(data.values[at] * scale_of(formula_.gammas, data.features[at]), 2);
      }
      const Summation sum{.features = 1.0 * row.size(), .roundings = 1, .usual = 1, .far = 0};
      found.push_back({bound_of(formula_, sum, {squared_norm, 1}).magnitude, 0});
    }
    return found;
  }

 private:
  const SparseMatrix& side(Side which) const { return which == Side::left ? left_ : right_; }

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
          sum += Metric::term(data.values[at] * scale_of(formula_.gammas, data.features[at]), 0);
        }
        packed->own.push_back(sum);
      }
    }
    return packed;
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
