#include "gram/mixed/mixed.hpp"

#include <algorithm>
#include <cmath>

#include "gram/kernel_table.hpp"
#include "gram/mixed/loops.hpp"
#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

static_assert(kMixedPanelColumns == kPanelColumns);

// Samples in the layout of loops.hpp. Rows are panels of one sample.
template <class T>
struct MixedPacked final : Packed {
  MixedPacked(Metric metric, const MixedRows& data, Indices samples, Index panel_width)
      : width(data.features + 2 * data.categories),
        values(round_up(std::ssize(samples), panel_width) * width) {
    const Index count = std::ssize(samples), whole = count - count % panel_width;
    std::fill(values.data() + whole * width, values.data() + round_up(count, panel_width) * width,
              0);
    parallel_ranges(count, 3.0 * width, panel_width, [&](Range task) {
      for (Index j = task.begin; j < task.end; ++j) {
        T* to = values.data() + (j - j % panel_width) * width + j % panel_width;
        for (Index k = 0; k < data.features; ++k)
          to[k * panel_width] = data.coordinates[samples[j] * data.features + k];
        for (Index k = 0; k < data.categories; ++k) {
          const Index code = data.codes[samples[j] * data.categories + k];
          const double weight = std::abs(data.level_weights[code]);
          T* pair = to + (data.features + 2 * k) * panel_width;
          pair[0] = code;
          pair[panel_width] = metric == Metric::manhattan ? weight : weight * weight;
        }
      }
    });
  }

  const T* at(Index sample) const { return values.data() + sample * width; }

  const Index width;
  const Buffer<T> values;
};

template <class T>
class MixedGram final : public Gram<T> {
 public:
  MixedGram(const Formula& formula, const MixedRows& left, const MixedRows& right)
      : formula_(formula), row_(row_of(formula)), left_(left), right_(right) {
    if (row_.expands_distance || row_.metric == Metric::dot || row_.metric == Metric::chi_squared)
      throw std::invalid_argument("This kernel cannot compare categories.");
  }

  Traits traits() const override {
    const double terms = left_.features + 1.5 * left_.categories;
    return {.cost = (terms * row_.feature_cost + row_.map_cost) * sizeof(T) / 64,
            .bitwise_symmetric = true};
  }

  std::unique_ptr<Packed> pack_rows(Selection rows) const override { return pack(rows, 1); }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return pack(columns, kPanelColumns);
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override {
    loops_.sums(block_of(rows, r, columns, c), out, stride);
    if (stride == c.size()) return map_(formula_, out, r.size() * stride);
    for (Index i = 0; i < r.size(); ++i) map_(formula_, out + i * stride, c.size());
  }

  void diagonal(Selection samples, T* out) const override {
    std::fill_n(out, samples.size(), T{0});
    map_(formula_, out, samples.size());
  }

  MixedBlock<T> block_of(const Packed& rows, Range r, const Packed& columns, Range c) const {
    return {row_.metric,
            left_.features,
            left_.categories,
            static_cast<const MixedPacked<T>&>(rows).at(r.begin),
            static_cast<const MixedPacked<T>&>(columns).at(c.begin),
            r.size(),
            c.size()};
  }

 private:
  std::unique_ptr<Packed> pack(Selection selection, Index panel_width) const {
    const MixedRows& data = selection.side == Side::left ? left_ : right_;
    return std::make_unique<MixedPacked<T>>(row_.metric, data, selection.samples, panel_width);
  }

  const Formula formula_;
  const KernelRow& row_;
  const MixedRows left_, right_;
  const MixedRoutines<T>& loops_ = routines<MixedRoutines<T>>();
  const decltype(TileRoutines<T>::map) map_ = tiles_of<T>(formula_).map;
};

// Replaces the sums of one row by its weights times dk/du, and returns the weighted sum of k. The
// arrays `sums` and `scratch` are one and four times as long as `count`, rounded up to panels.
double weigh_slopes(const Formula& formula, const float* weights, Index count, float* sums,
                    double* scratch) {
  const Index padded = round_up(count, kPanelColumns);
  double *values = scratch + padded, *slopes = values + padded, *totals = slopes + padded;
  double* wanted[kSlopeCount] = {values, slopes};
  std::copy_n(sums, padded, scratch);
  row_of(formula).slopes.of_sums(formula, scratch, count, wanted);
  for (Index j = 0; j < count; ++j) sums[j] = weights[j] * slopes[j];
  for (Index j = 0; j < count; ++j) totals[j] = weights[j] * values[j];
  return std::reduce(totals, totals + count);
}

}  // namespace

Operator mixed_operator(const Formula& formula, const MixedRows& left, const MixedRows& right) {
  if (left.features != right.features || left.categories != right.categories)
    throw std::invalid_argument("Both sides need the same columns.");
  return {std::make_shared<MixedGram<double>>(formula, left, right),
          std::make_shared<MixedGram<float>>(formula, left, right)};
}

double mixed_gradient(const Formula& formula, const MixedRows& data, const float* W,
                      double* gradient) {
  constexpr Index kStrip = 12;  // a multiple of every target's tile, whose slopes stay in L1
  const MixedGram<float> gram(formula, data, data);
  const MixedRoutines<float>& loops = routines<MixedRoutines<float>>();
  const std::vector<Index> all = first_indices(data.rows);
  const auto rows = gram.pack_rows({Side::left, all});
  const auto columns = gram.pack_columns({Side::right, all});
  const Index n = data.rows, padded = round_up(n, kPanelColumns);
  const Index outputs = data.features + data.categories;
  // Each row occurs on both sides of W, and a square has the slope 2 x.
  const bool is_squared = metric_of(formula) == Metric::squared;
  const double scale = is_squared ? 4 * formula.gamma * formula.gamma : 2 * formula.gamma;
  std::vector<double> totals(n);
  parallel_ranges(n, n * (4 + gram.traits().cost * 2), kStrip, [&](Range task) {
    std::vector<float> S(kStrip * padded);
    std::vector<double> scratch(4 * padded);
    for (Index s = 0; s < ceil_div(task.size(), kStrip); ++s) {
      const Range strip = piece(task, kStrip, s);
      const MixedBlock<float> block = gram.block_of(*rows, strip, *columns, {0, n});
      loops.sums(block, S.data(), padded);
      for (Index i = strip.begin; i < strip.end; ++i) {
        float* sums = S.data() + (i - strip.begin) * padded;
        totals[i] = weigh_slopes(formula, W + i * n, n, sums, scratch.data());
      }
      loops.weighted_differences(block, S.data(), padded, gradient + strip.begin * outputs);
    }
    for (Index i = task.begin; i < task.end; ++i) {
      double* row = gradient + i * outputs;
      for (Index k = 0; k < outputs; ++k) row[k] *= scale;
      for (Index k = 0; k < data.categories; ++k) {
        const double weight = data.level_weights[data.codes[i * data.categories + k]];
        row[data.features + k] *= is_squared ? weight : std::copysign(1.0, weight);
      }
    }
  });
  return std::accumulate(totals.begin(), totals.end(), 0.0);
}

}  // namespace kc
