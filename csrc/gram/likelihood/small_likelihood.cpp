#include "gram/likelihood/small_likelihood.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

#include "gram/backend.hpp"
#include "gram/sums.hpp"

namespace kc {
namespace {

// A pivot is trusted above the first fraction of its diagonal entry. It is also trusted above half
// of its noise, if that is at least the second fraction and so stands clear of rounding errors.
constexpr double kTrustedPivot = 1e-8, kTrustedNoise = 1e-13;

Buffer<double> zeroed_doubles(Index count) {
  Buffer<double> buffer(count);
  std::fill_n(buffer.data(), count, 0.0);
  return buffer;
}

double value_of(const Monomial& monomial, const double* logarithms) {
  double sum = 0;
  for (const Index position : monomial.positions) sum += logarithms[position];
  return monomial.factor * std::exp(monomial.rate * sum);
}

}  // namespace

SmallLikelihood::SmallLikelihood(Index size, const double* targets, Index n_targets,
                                 const double* noise, Index n_parameters)
    : n_targets_(n_targets), n_parameters_(n_parameters), noise_(noise, noise + size) {
  const Index width = routines_.width, padded = round_up(size, width);
  // Rows that lie a multiple of 256 bytes apart would compete for a few sets of the cache.
  layout_ = {size, padded, padded % 32 ? padded : padded + width};
  for (Index i = 0; i < size; ++i) triangle_size_ += padded - i / width * width;
  targets_ = padded_rows(targets, n_targets);
  dual_ = zeroed_doubles(n_targets * padded);
  floors_ = zeroed_doubles(padded);
  reciprocals_ = zeroed_doubles(padded);
  sums_ = zeroed_doubles(round_up(triangle_size_, kPanelColumns));
  square_ = zeroed_doubles(padded * layout_.stride);
  inverse_factor_ = zeroed_doubles(padded * layout_.stride);
  products_ = Buffer<double>(n_parameters * n_targets * padded);
}

Buffer<double> SmallLikelihood::padded_rows(const double* rows, Index count) const {
  Buffer<double> result = zeroed_doubles(count * layout_.padded);
  for (Index r = 0; r < count; ++r)
    std::copy_n(rows + r * layout_.size, layout_.size, &result[r * layout_.padded]);
  return result;
}

SmallLikelihood::Term& SmallLikelihood::add_term(const Monomial& amplitude) {
  terms_.emplace_back();
  terms_.back().amplitude = amplitude;
  return terms_.back();
}

void SmallLikelihood::add_identity(const Monomial& amplitude) { add_term(amplitude); }

void SmallLikelihood::add_matrix(const Monomial& amplitude, const double* matrix) {
  Term& term = add_term(amplitude);
  term.values = zeroed_doubles(triangle_size_);
  double* row = term.values.data();
  for (Index i = 0, n = layout_.size; i < n; ++i) {
    const Index first = i / routines_.width * routines_.width;
    std::copy(matrix + i * n + first, matrix + (i + 1) * n, row);
    row += layout_.padded - first;
  }
  keep_upper_half(term.values.data());
}

void SmallLikelihood::add_radial(const Monomial& amplitude, const Formula& formula,
                                 const double* features, Index n_features,
                                 const std::vector<Monomial>& weights) {
  if (metric_of(formula) != Metric::squared)
    throw std::invalid_argument("A radial term needs the squared metric.");
  Term& term = add_term(amplitude);
  term.values = Buffer<double>(round_up(triangle_size_, kPanelColumns));
  term.slopes = Buffer<double>(round_up(triangle_size_, kPanelColumns));
  term.formula = formula;
  term.formula.gamma = 1;
  term.formula.gammas = nullptr;
  term.features = padded_rows(features, n_features);
  term.weights = weights;
  term.weight_values.resize(n_features);
}

// Brings a triangle into the form that SmallDerivative describes.
void SmallLikelihood::keep_upper_half(double* triangle) const {
  const auto [size, padded, stride] = layout_;
  for (Index first = 0; first < size; first += routines_.width) {
    for (Index i = first; i < std::min(first + routines_.width, size); ++i) {
      std::fill_n(triangle, i - first, 0.0);
      triangle[i - first] /= 2;
      std::fill(triangle + size - first, triangle + padded - first, 0.0);
      triangle += padded - first;
    }
  }
}

void SmallLikelihood::compute_radial(Term& term, const double* logarithms) {
  const KernelRow& row = row_of(term.formula);
  const bool is_isotropic = term.weights.size() == 1;
  const double unit = row.expands_distance ? -std::numbers::log2e : 1;
  std::vector<double>& weights = term.weight_values;
  for (Index f = 0; f < std::ssize(weights); ++f)
    weights[f] = unit * value_of(term.weights[is_isotropic ? 0 : f], logarithms);
  routines_.distances(layout_, term.features.data(), weights.data(), std::ssize(weights),
                      sums_.data());
  for (double& weight : weights) weight /= unit;
  double* out[kSlopeCount] = {};
  out[static_cast<int>(Slope::value)] = term.values.data();
  out[static_cast<int>(is_isotropic ? Slope::log_argument : Slope::argument)] = term.slopes.data();
  row.slopes.of_sums(term.formula, sums_.data(), triangle_size_, out);
  keep_upper_half(term.values.data());
  keep_upper_half(term.slopes.data());
}

bool SmallLikelihood::factorise() {
  double white = 0;
  bool has_signal = false;
  for (const Term& term : terms_) {
    if (!term.values.data()) {
      white += term.scale;
      continue;
    }
    routines_.spread(layout_, term.values.data(), term.scale, has_signal, square_.data());
    has_signal = true;
  }
  if (!has_signal) std::fill_n(square_.data(), layout_.padded * layout_.stride, 0.0);
  for (Index i = 0; i < layout_.size; ++i) {
    double& entry = square_[i * layout_.stride + i];
    const double noise = noise_[i] + white;
    entry = 2 * entry + noise;
    floors_[i] = kTrustedPivot * std::abs(entry);
    if (noise > kTrustedNoise * std::abs(entry)) floors_[i] = std::min(floors_[i], noise / 2);
  }
  return routines_.factorise(layout_, square_.data(), floors_.data(), reciprocals_.data());
}

double SmallLikelihood::evaluate(const double* logarithms) {
  constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  for (Term& term : terms_) {
    term.scale = value_of(term.amplitude, logarithms);
    if (term.slopes.data()) compute_radial(term, logarithms);
  }
  if (!factorise()) return kUnknown;
  const Index length = n_targets_ * layout_.padded;
  std::copy_n(targets_.data(), length, dual_.data());
  for (Index at = 0; at < length; at += layout_.padded)
    routines_.solve(layout_, square_.data(), reciprocals_.data(), &dual_[at]);
  double constant = layout_.size * std::log(2 * std::numbers::pi);
  for (Index i = 0; i < layout_.size; ++i) constant -= 2 * std::log(reciprocals_[i]);
  const double fit = routines<SumRoutines<double>>().dot(targets_.data(), dual_.data(), length);
  const double value = -(fit + n_targets_ * constant) / 2;
  return std::isfinite(value) ? value : kUnknown;
}

void SmallLikelihood::differentiate(double* gradient, double* curvature) {
  const auto [size, padded, stride] = layout_;
  const Index length = n_targets_ * padded;
  double *const V = inverse_factor_.data(), *const weights = square_.data();
  routines_.invert(layout_, square_.data(), reciprocals_.data(), V);
  routines_.weights(layout_, V, dual_.data(), n_targets_, weights);
  std::fill_n(gradient, n_parameters_, 0.0);
  if (curvature) std::fill_n(products_.data(), n_parameters_ * length, 0.0);

  const auto add = [&](const Monomial& monomial, const double* triangle, double scale,
                       const double* feature) {
    scale *= monomial.rate;
    for (const Index p : monomial.positions) {
      double* const products = curvature ? &products_[p * length] : nullptr;
      if (triangle) {
        const SmallDerivative derivative{triangle, scale, feature, gradient + p, products};
        routines_.contract(layout_, derivative, weights, dual_.data(), n_targets_);
        continue;
      }
      for (Index i = 0; i < layout_.size; ++i)
        gradient[p] += scale * weights[i * layout_.stride + i] / 2;
      for (Index i = 0; products && i < length; ++i) products[i] += scale * dual_[i];
    }
  };
  for (const Term& term : terms_) {
    add(term.amplitude, term.values.data(), term.scale, nullptr);
    const bool is_isotropic = term.weights.size() == 1;
    for (Index f = 0; f < std::ssize(term.weights); ++f) {
      add(term.weights[f], term.slopes.data(),
          is_isotropic ? term.scale : term.scale * term.weight_values[f],
          is_isotropic ? nullptr : &term.features[f * padded]);
    }
  }
  if (!curvature) return;

  for (Index at = 0; at < n_parameters_ * length; at += padded)
    routines_.whiten(layout_, V, &products_[at]);
  const auto dot = routines<SumRoutines<double>>().dot;
  for (Index p = 0; p < n_parameters_; ++p) {
    for (Index q = 0; q <= p; ++q) {
      curvature[p * n_parameters_ + q] = curvature[q * n_parameters_ + p] =
          dot(&products_[p * length], &products_[q * length], length) / 2;
    }
  }
}

void SmallLikelihood::dual_coefficients(double* out) const {
  for (Index t = 0; t < n_targets_; ++t)
    std::copy_n(&dual_[t * layout_.padded], layout_.size, out + t * layout_.size);
}

}  // namespace kc
