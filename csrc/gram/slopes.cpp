#include "gram/slopes.hpp"

#include <algorithm>
#include <bitset>

#include "gram/expression/elementwise.hpp"
#include "gram/indexed.hpp"
#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// The rows of a tile. With the widest panel of a factorisation, it takes 200 kB.
constexpr Index kSlopeTileRows = 48;
// The cycles that one slope of an entry takes, with its contractions.
constexpr double kSlopeCost = 1.5;

using WantedSlopes = std::bitset<kSlopeCount>;

constexpr int slot(Slope slope) { return static_cast<int>(slope); }

// Calls use(i, slopes) for each row i, where slopes[slot(s)] holds the row's wanted slope s, times
// the factor. The rows of one tile are visited in order, by one thread. It returns the greatest
// |dk/du| that it has computed.
template <class Use>
double for_each_row_of_slopes(const Gram<double>& gram, const Gram<double>* factor, Indices rows,
                              Indices columns, WantedSlopes wanted, Use use) {
  const bool needs_sums = wanted != WantedSlopes().set(slot(Slope::value));
  const Formula* formula = gram.formula();
  if (needs_sums && formula == nullptr)
    throw std::invalid_argument("Only a kernel of the table has slopes.");
  const Index height = std::ssize(rows), width = std::ssize(columns);
  if (height == 0 || width == 0) return 0;
  const Index stride = round_up(width, kPanelColumns);
  const auto left = gram.pack_rows({Side::left, rows});
  const auto right = gram.pack_columns({Side::right, columns});
  const auto factor_left = factor ? factor->pack_rows({Side::left, rows}) : nullptr;
  const auto factor_right = factor ? factor->pack_columns({Side::right, columns}) : nullptr;
  const Traits own = gram.traits(), other = factor ? factor->traits() : Traits{.cost = 0};
  const auto& elementwise = routines<ElementwiseRoutines<double>>();
  const auto of_sums = needs_sums ? row_of(*formula).slopes.of_sums : nullptr;
  std::vector<double> steepest(height);

  const auto visit = [&](Range task) {
    const Index tile_size = std::min(task.size(), kSlopeTileRows) * stride;
    const Buffer<double> memory(kSlopeCount * stride + (factor ? 2 : 1) * tile_size);
    double *tile = memory.data() + kSlopeCount * stride, *factors = tile + tile_size;
    double* slopes[kSlopeCount];
    for (int s = 0; s < kSlopeCount; ++s) slopes[s] = wanted[s] ? &memory[s * stride] : nullptr;
    for (Index t = 0; t < ceil_div(task.size(), kSlopeTileRows); ++t) {
      checkpoint();
      const Range r = piece(task, kSlopeTileRows, t);
      if (needs_sums)
        gram.fill_sums(*left, r, *right, {0, width}, tile, stride);
      else
        gram.fill(*left, r, *right, {0, width}, tile, stride);
      if (factor) factor->fill(*factor_left, r, *factor_right, {0, width}, factors, stride);
      for (Index i = 0; i < r.size(); ++i) {
        double* row = tile + i * stride;
        std::fill(row + width, row + stride, 0.0);
        if (needs_sums)
          steepest[r.begin + i] = of_sums(*formula, row, width, slopes);
        else
          slopes[slot(Slope::value)] = row;
        for (double* slope : slopes) {
          if (slope && factor) elementwise.multiply({slope, 1, width, width}, factors + i * stride);
        }
        use(r.begin + i, slopes);
      }
    }
  };
  const double entry_cost = own.cost + other.cost + kSlopeCost * wanted.count();
  parallel_ranges(height, width * entry_cost, kSlopeTileRows, visit,
                  own.threaded && other.threaded);
  return std::ranges::max(steepest);
}

class SlopeGram final : public Gram<double> {
 public:
  explicit SlopeGram(std::shared_ptr<const Gram<double>> inner) : inner_(std::move(inner)) {}

  Traits traits() const override {
    Traits traits = inner_->traits();
    traits.cost += kSlopeCost;
    return traits;
  }
  // A slope can overflow where no value does.
  std::unique_ptr<Packed> pack_rows(Selection rows) const override {
    auto packed = inner_->pack_rows(rows);
    packed->known_finite = false;
    return packed;
  }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return inner_->pack_columns(columns);
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, double* out,
            Index stride) const override {
    const Formula& formula = *inner_->formula();
    const auto of_sums = row_of(formula).slopes.of_sums;
    double* slopes[kSlopeCount] = {};
    inner_->fill_sums(rows, r, columns, c, out, stride);
    if (stride == c.size() && stride % kPanelColumns == 0) {
      slopes[slot(Slope::argument)] = out;
      of_sums(formula, out, r.size() * stride, slopes);
      return;
    }
    std::vector<double> padded(round_up(c.size(), kPanelColumns));
    slopes[slot(Slope::argument)] = padded.data();
    for (Index i = 0; i < r.size(); ++i) {
      std::copy_n(out + i * stride, c.size(), padded.data());
      of_sums(formula, padded.data(), c.size(), slopes);
      std::copy_n(padded.data(), c.size(), out + i * stride);
    }
  }

  void diagonal(Selection, double*) const override {
    throw std::invalid_argument("The slopes have no diagonal.");
  }

 private:
  const std::shared_ptr<const Gram<double>> inner_;
};

}  // namespace

Operator argument_slopes(const Operator& op) {
  if (op.f64->formula() == nullptr)
    throw std::invalid_argument("Only a kernel of the table has slopes.");
  return with_rounded_f32(std::make_shared<SlopeGram>(op.f64));
}

double contract(const Gram<double>& gram, const Gram<double>* factor,
                std::span<const SlopeTerm> terms, const Contraction& job, double* panel) {
  const Index height = job.size - job.first, width = job.last - job.first, count = job.n_vectors;
  std::vector<Index> samples(height);
  std::iota(samples.begin(), samples.end(), job.first);
  WantedSlopes wanted;
  for (const SlopeTerm& term : terms) wanted.set(slot(term.slope));
  if (panel) wanted.set(slot(Slope::argument));
  if (wanted.none()) return 0;

  std::vector<double> column_vectors(count * width);
  for (Index v = 0; v < count; ++v) {
    for (Index j = 0; j < width; ++j)
      column_vectors[v * width + j] = job.vectors[(job.first + j) * count + v];
  }
  const auto products_of = [&](Index i, const SlopeTerm& term) {
    return job.products + ((job.first + i) * job.parameters + term.position) * count;
  };
  // For each tile and term: the weighted sum, and then the mirror image's product with each vector.
  const Index tiles = ceil_div(height, kSlopeTileRows), partial_size = 1 + count * width;
  std::vector<double> partials(tiles * terms.size() * partial_size);
  const auto dot = routines<SumRoutines<double>>().dot;
  const auto add = routines<ElementwiseRoutines<double>>().add;

  const auto use = [&](Index i, double* const* slopes) {
    if (panel) std::copy_n(slopes[slot(Slope::argument)], width, panel + i * width);
    double* partial = partials.data() + i / kSlopeTileRows * terms.size() * partial_size;
    for (const SlopeTerm& term : terms) {
      const double* row = slopes[slot(term.slope)];
      partial[0] += dot(row, job.weights + i * width, width);
      for (Index v = 0; v < count; ++v) {
        products_of(i, term)[v] += term.scale * dot(row, &column_vectors[v * width], width);
        if (i < width) continue;  // The square on the diagonal is its own mirror image.
        add({partial + 1 + v * width, 1, width, width}, 1, job.vectors[samples[i] * count + v],
            row);
      }
      partial += partial_size;
    }
  };
  const double steepest =
      for_each_row_of_slopes(gram, factor, samples, slice(samples, {0, width}), wanted, use);

  const double* partial = partials.data();
  for (Index tile = 0; tile < tiles; ++tile) {
    for (const SlopeTerm& term : terms) {
      job.sums[term.position] += term.scale * *partial++;
      for (Index v = 0; v < count; ++v) {
        for (Index j = 0; j < width; ++j) products_of(j, term)[v] += term.scale * *partial++;
      }
    }
  }
  return steepest;
}

}  // namespace kc
