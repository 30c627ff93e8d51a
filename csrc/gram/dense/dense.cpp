#include "gram/dense/dense.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

#include "gram/kernel_table.hpp"
#include "gram/linear/factor.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// The operand that the tiles read repeatedly must stay in L2, which has at least 512 kB.
constexpr Index kDenseL2Bytes = 320 << 10;
// The absolute error that is allowed in a value of the Gaussian kernel.
template <class T>
constexpr double kGaussianAccuracy = sizeof(T) == 4 ? 1e-5 : 5e-13;
// Unless all data are float32, no user sees a float32 kernel value: they only screen for float64
// results. Direct differences then serve only to keep the error bound of a far sample useful, so a
// higher threshold, which recomputes fewer entries, is faster.
constexpr double kScreeningFarThreshold = 24;

template <class T>
class DenseGram final : public Gram<T> {
 public:
  DenseGram(const Formula& formula, const DenseMatrix& left, const DenseMatrix& right,
            std::shared_ptr<const FeatureScaling> scaling, bool exposes_float32)
      : kernel_row_(row_of(formula)),
        tiles_(tiles_of<T>(formula)),
        left_(left),
        right_(right),
        shared_scaling_(std::move(scaling)) {
    const double far_threshold = kernel_row_.expands_distance
                                     ? choose_far_threshold(exposes_float32)
                                     : std::numeric_limits<double>::infinity();
    const double error =
        expansion_error(scaling_.roundings(left.features)) * (kUnitRoundoff / 0x1p-24);
    kernel_ = {formula,          left.features, scaling_.run_length, scaling_.scales.data(),
               T(far_threshold), T(error)};
  }

  Traits traits() const override {
    const double feature_cost = kernel_row_.feature_cost * scaling_.relative_cost;
    return {.cost = (kernel_.features * feature_cost + kernel_row_.map_cost) * sizeof(T) / 64,
            .bitwise_symmetric = true};
  }

  std::unique_ptr<Packed> pack_rows(Selection rows) const override { return pack(rows, 1); }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return pack(columns, packing_.panel_width);
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override {
    fill_with(tiles_.fill, rows, r, columns, c, out, stride);
  }

  const Formula* formula() const override { return sizeof(T) == 8 ? &kernel_.formula : nullptr; }

  void fill_sums(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
                 Index stride) const override {
    if constexpr (sizeof(T) == 8)
      fill_with(kernel_row_.slopes.fill_sums, rows, r, columns, c, out, stride);
  }

  // A band of rows stays in L2 while panels of columns stream past it, with their sums in
  // registers.
  void accumulate(const Packed& rows, Range r, const Packed& columns, Range c, const T* weights,
                  double* out) const override {
    const Index step = samples_in_l2(kSumRun);
    for (Index i = 0; i < ceil_div(r.size(), step); ++i) {
      const Range band = piece(r, step, i);
      if (i > 0) checkpoint();
      tiles_.accumulate(kernel_, view(rows, band), view(columns, c),
                        weights + (band.begin - r.begin), out);
    }
  }

  void diagonal(Selection samples, T* out) const override {
    std::fill_n(out, samples.size(), T{0});
    if (kernel_row_.metric == Metric::dot) {
      for_half_norms(samples, [&](Index i, T half_norm) { out[i] = 2 * half_norm; });
    }
    tiles_.map(kernel_.formula, out, samples.size());
  }

  EntryBounds bounds(Selection samples) const override {
    const Summation sum{1.0 * kernel_.features, scaling_.roundings(kernel_.features),
                        scaling_.typical_roundings(), kernel_.far_threshold};
    const std::vector<double> roundings = scaling_.roundings_by_feature();
    EntryBounds result(samples.size());
    parallel_ranges(samples.size(), 60 + 0.5 * kernel_.features, 1, [&](Range task) {
      PackJob<T> job{};
      job.data = samples.side == Side::left ? left_ : right_;
      job.centre = scaling_.centre.data(), job.scales = scaling_.scales.data();
      job.samples = &samples.samples[task.begin], job.count = task.size();
      std::vector<RowSums> rows(task.size());
      packing_.sums(job, roundings.data(), rows.data());
      for (Index i = 0; i < task.size(); ++i) {
        result[task.begin + i] = kernel_row_.bound(kernel_.formula, {sum, norm_of(rows[i], sum)});
      }
    });
    return result;
  }

 private:
  static constexpr double kUnitRoundoff = std::numeric_limits<T>::epsilon() / 2;

  // A band of columns stays in L2 while strips of rows stream past it, so the output is written in
  // long contiguous pieces.
  void fill_with(decltype(TileRoutines<T>::fill) fill_tiles, const Packed& rows, Range r,
                 const Packed& columns, Range c, T* out, Index stride) const {
    const Index step = samples_in_l2(kPanelColumns);
    for (Index j = 0; j < ceil_div(c.size(), step); ++j) {
      const Range band = piece(c, step, j);
      fill_tiles(kernel_, view(rows, r), view(columns, band), out + (band.begin - c.begin), stride);
    }
  }

  // Returns the half norm above which the norm expansion could miss kGaussianAccuracy. The worst
  // sums that data produce are those of equal terms, whose error reaches a third of the worst case
  // for their number of roundings. Zeros add no error. This estimate decides only which entries are
  // recomputed: `bounds` is valid for any threshold.
  double choose_far_threshold(bool exposes_float32) const {
    if (sizeof(T) == 4 && !exposes_float32) return kScreeningFarThreshold;
    const double error =
        kUnitRoundoff * (4 + scaling_.relative_cost * scaling_.roundings(left_.features) / 3);
    return kGaussianAccuracy<T> / (2 * std::numbers::ln2 * error) - 1;
  }

  SampleNorm norm_of(RowSums row, const Summation& sum) const {
    // A dot product can overflow when a squared norm is close to overflowing.
    if (!(row.squares < std::numeric_limits<T>::max() / 4)) {
      return {std::numeric_limits<double>::infinity(), sum.roundings};
    }
    const double max_roundings = scaling_.roundings(static_cast<Index>(row.nonzeros));
    // Allow for the rounding of the tiles' own norm, which decides whether the sample is far.
    return {(1 + roundoff(sum.roundings + 2)) * row.squares + kUnderflow,
            row.weighted_squares < max_roundings * row.squares ? row.weighted_squares / row.squares
                                                               : max_roundings};
  }

  static TileSamples<T> view(const Packed& packed, Range part) {
    return static_cast<const DensePacked<T>&>(packed).view(part);
  }

  std::unique_ptr<Packed> pack(Selection selection, Index width) const {
    return std::make_unique<DensePacked<T>>(selection.side == Side::left ? left_ : right_,
                                            selection.samples, scaling_, kernel_, width, packing_);
  }

  // Returns how many packed samples fit in L2, as a positive multiple of `unit`.
  Index samples_in_l2(Index unit) const {
    return unit * std::max<Index>(1, kDenseL2Bytes / (unit * (kernel_.features + 1) * sizeof(T)));
  }

  template <class Use>
  void for_half_norms(Selection samples, Use use) const {
    parallel_ranges(samples.size(), 20 + 2.0 * kernel_.features, 1, [&](Range task) {
      const Index step = samples_in_l2(16 * 4) / 4;
      for (Index j = 0; j < ceil_div(task.size(), step); ++j) {
        const Range part = piece(task, step, j);
        const auto packed = pack({samples.side, slice(samples.samples, part)}, 1);
        const T* half_norms = view(*packed, {0, part.size()}).half_norms;
        for (Index i = 0; i < part.size(); ++i) use(part.begin + i, half_norms[i]);
      }
    });
  }

  const KernelRow& kernel_row_;
  const TileRoutines<T>& tiles_;
  const PackRoutines<T>& packing_ = routines<PackRoutines<T>>();
  const DenseMatrix left_, right_;
  const std::shared_ptr<const FeatureScaling> shared_scaling_;
  const FeatureScaling& scaling_ = *shared_scaling_;
  TileKernel<T> kernel_;
};

}  // namespace

DenseSide::DenseSide(const Formula& formula, const DenseMatrix& right)
    : formula_(formula),
      right_(right),
      scaling_(std::make_shared<FeatureScaling>(choose_scaling(formula_, right))) {}

Operator DenseSide::against(const DenseMatrix& left, bool exposes_float32) const {
  if (left.features != right_.features || left.features < 1) {
    throw std::invalid_argument("Both sides need the same, positive number of features.");
  }
  return {std::make_shared<DenseGram<double>>(formula_, left, right_, scaling_, exposes_float32),
          std::make_shared<DenseGram<float>>(formula_, left, right_, scaling_, exposes_float32)};
}

Operator dense_operator(const Formula& formula, const DenseMatrix& left, const DenseMatrix& right) {
  Operator op = DenseSide(formula, right).against(left, left.float32 && right.float32);
  if (is_linear(formula))
    op.make_factor = [right] { return std::make_shared<LinearFactor>(right); };
  return op;
}

}  // namespace kc
