#include "smo/screening.hpp"

#include <algorithm>
#include <optional>

#include "gram/sum_error.hpp"
#include "smo/vote.hpp"

namespace kc {
namespace {

// The largest typical error bound at which screening is used; for scale, decision values are +-1 on
// the margin. At this error, half of the queries of a noisy problem were left undecided, which is
// where screening stops paying.
constexpr double kMaxScreeningError = 0.75;
// The relative error bound is seldom tighter than the absolute one by more than this factor.
// Whether it is tight enough depends on the kernel values, so it is first tried on a few queries.
constexpr double kMaxRelativeBoundGain = 6;
constexpr Index kScreeningTrialQueries = 4 * kPanelColumns;

double mean_error_factor(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / std::ssize(values);
}

// Returns whether there are two classes, and the coefficients within each class all have one sign.
bool has_sign_by_class(const Coefficients& coefficients) {
  if (!coefficients.is_one_vector() || coefficients.segment_starts.size() != 3) return false;
  const auto has_one_sign = [&](Index segment) {
    const std::span class_coefficients(
        coefficients.values + coefficients.segment_starts[segment],
        coefficients.values + coefficients.segment_starts[segment + 1]);
    return std::ranges::all_of(class_coefficients, [](double a) { return a >= 0; }) ||
           std::ranges::all_of(class_coefficients, [](double a) { return a <= 0; });
  };
  return has_one_sign(0) && has_one_sign(1);
}

class VoteScreener {
 public:
  VoteScreener(const Expansion& expansion, const Gram<float>& gram, const Readout& readout)
      : expansion_(expansion), gram_(gram), readout_(readout) {
    const Coefficients& coefficients = expansion.coefficients();
    const EntryBounds bounds = gram.bounds(expansion.support());
    const std::vector<double> factors = factors_of(bounds, sum_factor);
    errors_ = output_errors(factors, coefficients);
    typical_error_ = mean_error_factor(errors_) * mean_error_factor(factors);
    if (!has_sign_by_class(coefficients)) return;
    if (RelativeSumError bound(bounds, coefficients.values); bound.is_known())
      relative_bound_ = bound;
  }

  bool is_worthwhile() const { return typical_error_ < kMaxScreeningError; }
  bool may_be_worthwhile() const {
    return relative_bound_ && typical_error_ < kMaxRelativeBoundGain * kMaxScreeningError;
  }

  // Writes the winner of each query for which it is certain.
  void decide_queries(Indices queries) const {
    const EntryBounds bounds = gram_.bounds({Side::left, queries});
    relative_bound_ ? decide_with_relative_bound(queries, bounds)
                    : decide_with_absolute_bound(queries, bounds);
  }

 private:
  void decide(VoteCounter& counter, Index query, double* sums, const double* errors,
              double scale) const {
    readout_.add_intercepts(1, sums);
    static_cast<Index*>(readout_.out)[query] = counter.certain_winner(sums, errors, scale);
  }

  void decide_with_absolute_bound(Indices queries, const EntryBounds& bounds) const {
    expansion_.evaluate_queries(gram_, queries, [&](Range part, double* sums) {
      if (!is_finite({sums, sums + readout_.outputs * part.size()})) return;
      VoteCounter counter(readout_.classes, readout_.ranks);
      for (Index q = part.begin; q < part.end; ++q, sums += readout_.outputs) {
        decide(counter, queries[q], sums, errors_.data(), sum_factor(bounds[q]));
      }
    });
  }

  // The relative bound needs sum_i |a_i| K_i. The terms within a class have one sign, so summing
  // the two classes separately gives it at no extra cost.
  void decide_with_relative_bound(Indices queries, const EntryBounds& bounds) const {
    constexpr Index kOutputOfClass[] = {0, 1};
    Coefficients by_class = expansion_.coefficients();
    by_class.targets = kOutputOfClass, by_class.outputs = 2;
    const Terms<float> terms(by_class, gram_.traits().block_rows);
    const auto consume = [&](Range part, const double* sums) {
      if (!is_finite({sums, sums + 2 * part.size()})) return;
      VoteCounter counter(2, readout_.ranks);
      for (Index q = part.begin; q < part.end; ++q, ++sums) {
        const double first = sums[0], second = sums[part.size()];
        const double error =
            std::min(errors_[0] * sum_factor(bounds[q]),
                     (*relative_bound_)(bounds[q], std::abs(first) + std::abs(second)));
        double sum = first + second;
        decide(counter, queries[q], &sum, &error, 1);
      }
    };
    compute_sums(gram_, expansion_.support(), {Side::left, queries}, terms, consume);
  }

  const Expansion& expansion_;
  const Gram<float>& gram_;
  const Readout& readout_;
  std::vector<double> errors_;  // each pair's error bound, for a query whose sum_factor is 1
  double typical_error_;
  std::optional<RelativeSumError> relative_bound_;
};

}  // namespace

std::vector<Index> screen_in_f32(const Expansion& expansion, const Gram<float>& gram, Index queries,
                                 const Readout& readout) {
  std::vector<Index> undecided = first_indices(queries);
  Index* const winners = static_cast<Index*>(readout.out);
  std::fill_n(winners, queries, kUndecided);
  const VoteScreener screener(expansion, gram, readout);
  if (screener.is_worthwhile()) {
    screener.decide_queries(undecided);
  } else if (screener.may_be_worthwhile() && queries > kScreeningTrialQueries) {
    screener.decide_queries(slice(undecided, {0, kScreeningTrialQueries}));
    if (2 * std::count(winners, winners + kScreeningTrialQueries, kUndecided) <
        kScreeningTrialQueries) {
      screener.decide_queries(slice(undecided, {kScreeningTrialQueries, queries}));
    }
  }
  std::erase_if(undecided, [&](Index query) { return winners[query] != kUndecided; });
  return undecided;
}

}  // namespace kc
