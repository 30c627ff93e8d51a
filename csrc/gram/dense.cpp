#include "gram/dense.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// What the tiles go over again and again must stay in L2, which has at least 512 kB.
constexpr Index kResidentBytes = 320 << 10;
// The error that a Gaussian value may have.
template <class T>
constexpr double kAccuracy = sizeof(T) == 4 ? 1e-5 : 5e-13;

template <class T>
class DenseGram final : public Gram<T> {
 public:
  DenseGram(const Formula& formula, const DenseMatrix& left, const DenseMatrix& right, Frame frame)
      : left_(left), right_(right), frame_(std::move(frame)) {
    // Rounding errors in a sum of d products behave as a random walk (Higham and Mary, 2019). This
    // is several standard deviations of it, and covers the rounding of the packed values.
    const double error = kRoundoff * (4 + std::sqrt(left.features));
    const double far = is_gaussian(formula) ? kAccuracy<T> / (2 * std::numbers::ln2 * error) - 1
                                            : std::numeric_limits<double>::infinity();
    kernel_ = {formula, left.features, frame_.run, frame_.scales.data(), T(std::max(far, 0.0)),
               T(error)};
  }

  Traits traits() const override {
    constexpr double kFeatureCost[] = {1, 2, 2, 8};  // by metric
    const Form form = kernel_.formula.form;
    const double feature_cost =
        (form == Form::gaussian ? 1 : kFeatureCost[int(metric_of(form))]) * frame_.work;
    return {.cost = (kernel_.features * feature_cost + (form == Form::linear ? 1 : 12)) *
                    sizeof(T) / 64,
            .mirrors_exactly = true};
  }

  std::unique_ptr<Packed> pack_rows(Selection rows) const override { return pack(rows, 1); }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return pack(columns, packing_.panel_width);
  }

  // Strips of rows stream past a resident band of columns, and write their output in long lines.
  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override {
    const Index step = resident(kPanelColumns);
    for (Index j = 0; j < ceil_div(c.size(), step); ++j) {
      const Range band = piece(c, step, j);
      tiles_.fill(kernel_, view(rows, r), view(columns, band), out + (band.begin - c.begin),
                  stride);
    }
  }

  // Panels stream past a resident band of rows, and keep their sums in registers.
  void accumulate(const Packed& rows, Range r, const Packed& columns, Range c, const T* weights,
                  double* out) const override {
    const Index step = resident(kSumRun);
    for (Index i = 0; i < ceil_div(r.size(), step); ++i) {
      const Range band = piece(r, step, i);
      if (i > 0) checkpoint();
      tiles_.accumulate(kernel_, view(rows, band), view(columns, c),
                        weights + (band.begin - r.begin), out);
    }
  }

  void diagonal(Selection samples, T* out) const override {
    std::fill_n(out, samples.size(), T{0});
    if (metric_of(kernel_.formula.form) == Metric::dot) {
      for_half_norms(samples, [&](Index i, T half_norm) { out[i] = 2 * half_norm; });
    }
    tiles_.map(kernel_.formula, out, samples.size());
  }

  Rounding rounding(Selection samples) const override {
    const Formula formula = kernel_.formula;
    Rounding result{std::vector<double>(samples.size()), kernel_.expansion_error};
    for_half_norms(samples, [&](Index i, T half_norm) { result.sizes[i] = size_of(half_norm); });
    if (formula.form == Form::polynomial) result.relative *= std::max(formula.degree, 1.0);
    if (is_gaussian(formula)) result.relative *= 2 * std::numbers::ln2;
    // A gamma this large goes with dot products that single precision would flush to zero.
    if (sizeof(T) == 4 && !is_gaussian(formula) && formula.gamma > 1e20) result.relative = 1;
    return result;
  }

 private:
  static constexpr double kRoundoff = std::numeric_limits<T>::epsilon() / 2;

  static bool is_gaussian(const Formula& formula) { return formula.form == Form::gaussian; }

  static TileSamples<T> view(const Packed& packed, Range part) {
    return static_cast<const DensePacked<T>&>(packed).view(part);
  }

  std::unique_ptr<Packed> pack(Selection selection, Index width) const {
    return std::make_unique<DensePacked<T>>(selection.side == Side::left ? left_ : right_,
                                            selection.samples, frame_, kernel_, width, packing_);
  }

  // How many samples fit in L2, as a multiple of `unit`.
  Index resident(Index unit) const {
    return unit * std::max<Index>(1, kResidentBytes / (unit * (kernel_.features + 1) * sizeof(T)));
  }

  template <class Use>
  void for_half_norms(Selection samples, Use use) const {
    parallel_ranges(samples.size(), 20 + 2.0 * kernel_.features, 1, [&](Range task) {
      const Index step = resident(16 * 4) / 4;
      for (Index j = 0; j < ceil_div(task.size(), step); ++j) {
        const Range part = piece(task, step, j);
        const auto packed = pack({samples.side, slice(samples.samples, part)}, 1);
        const T* half_norms = view(*packed, {0, part.size()}).half_norms;
        for (Index i = 0; i < part.size(); ++i) use(part.begin + i, half_norms[i]);
      }
    });
  }

  // A sample's size in the sense of Rounding, by Cauchy-Schwarz.
  double size_of(double half_norm) const {
    const Formula& formula = kernel_.formula;
    const double argument = 2 * half_norm * std::abs(formula.gamma) + std::abs(formula.coef0);
    switch (formula.form) {
      case Form::linear:
        return std::sqrt(2 * half_norm);
      case Form::polynomial:
        return std::pow(argument, formula.degree / 2);
      case Form::sigmoid:
        return std::sqrt(argument);
      case Form::gaussian:
        // A value is negligible unless both half norms are alike, so the lesser one sets the error.
        return std::sqrt(std::min<double>(half_norm, kernel_.far) + 1);
      default:
        // Rounding the samples moves a distance in proportion to their own 1-norms. The values of
        // a bare distance are as large as their sum, and the others fall where those differ.
        const double size = 1 + std::sqrt(2 * half_norm * kernel_.features);
        const bool falls = formula.form != Form::additive_chi2 &&
                           formula.form != Form::minus_manhattan &&
                           formula.form != Form::minus_squared;
        return falls ? std::sqrt(size) : 2 * size;
    }
  }

  const TileRoutines<T>& tiles_ = routines<TileRoutines<T>>();
  const PackRoutines<T>& packing_ = routines<PackRoutines<T>>();
  const DenseMatrix left_, right_;
  const Frame frame_;
  TileKernel<T> kernel_;
};

}  // namespace

Operator dense_operator(Formula formula, const DenseMatrix& left, const DenseMatrix& right) {
  if (left.features != right.features || left.features < 1) {
    throw std::invalid_argument("Both sides need the same, positive number of features.");
  }
  const Frame frame = take_frame(formula, right);
  return {std::make_shared<DenseGram<double>>(formula, left, right, frame),
          std::make_shared<DenseGram<float>>(formula, left, right, frame)};
}

}  // namespace kc
