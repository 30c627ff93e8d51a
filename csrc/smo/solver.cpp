#include "smo/solver.hpp"

#include <algorithm>
#include <functional>
#include <optional>

namespace kc {
namespace {

// A worst-case error beyond this share of `tol` leaves too little of it to aim for.
constexpr double kMaxGapErrorFraction = 0.9;
// Without max_iter, a problem gets this many steps, and more for each variable.
constexpr Index kDefaultStepLimitBase = 30'000'000, kDefaultStepLimitPerVariable = 500;

// On entry `variables` hold a feasible start, with p for the gradient; on return, the solution.
Outcome solve_mixed_precision(Variables& variables, const Workspace<double>& f64,
                              const Workspace<float>* f32, double tol, Budget budget) {
  const std::vector<double> p = variables.gradient;
  const SparseCoefficients start = nonzero_coefficients(variables);
  if (f32 != nullptr) {
    const std::vector<double> first_a = variables.a;
    if (!start.samples.empty()) variables.add_to_gradient(f32->columns.product(start));
    Descent<float> descent(f32->arithmetic, budget, variables, start);
    descent.run(variables, f32->columns, kAim * tol);
    const ErrorFactors& factors = f32->arithmetic.factors;
    const auto travelled = [&, first = weight_of<float>(start, factors.updates)] {
      return first + descent.travelled();
    };
    // A little more descent can leave room for the worst error, which saves the check.
    for (int tries = 0; !budget.exact_outcome && is_finite(variables.gradient); ++tries) {
      const double gap = std::max(variables.thresholds().gap(), 0.0);
      const double hidden = f32_hidden_gap(variables, factors, travelled(), gap);
      if (gap + hidden <= tol) {
        Outcome outcome = outcome_of(variables, f64.arithmetic.factors, budget.steps_taken);
        outcome.gap = gap + hidden;
        return outcome;
      }
      if (tries > 0 || !(hidden < kMaxGapErrorFraction * tol)) break;
      descent.run(variables, f32->columns, (tol - hidden) / 2);
    }
    if (is_finite(variables.gradient))
      return polish(variables, p, f64, *f32, travelled(), tol, budget);
    assign(variables, first_indices(variables.size()), first_a);
    variables.gradient = p;
  }
  variables.add_to_gradient(f64.columns.product(start));
  descend_exactly(variables, f64, p, {}, tol, budget);
  return outcome_of(variables, f64.arithmetic.factors, budget.steps_taken);
}

// A fold's held-out samples cannot move. They stay only where rows in memory include them anyway.
Outcome solve_without_fixed_variables(Variables& variables, const Workspace<double>& f64,
                                      const Workspace<float>* f32, double tol, Budget budget) {
  const Index fixed =
      std::inner_product(variables.low.begin(), variables.low.end(), variables.high.begin(),
                         Index{0}, std::plus(), std::equal_to());
  if (fixed == 0 || fixed == variables.size() || f64.columns.is_cached() ||
      f64.columns.source().is_stored)
    return solve_mixed_precision(variables, f64, f32, tol, budget);
  std::vector<Index> movable = first_indices(variables.size());
  std::erase_if(movable, [&](Index i) { return variables.low[i] == variables.high[i]; });
  const auto narrowed = [&]<class T>(const Workspace<T>& whole) {
    return Workspace<T>{whole.arithmetic, whole.columns.subset(movable)};
  };
  const auto f32_part = f32 ? std::optional(narrowed(*f32)) : std::nullopt;
  Variables part = variables.subset(movable);
  const Outcome outcome =
      solve_mixed_precision(part, narrowed(f64), f32 ? &*f32_part : nullptr, tol, budget);
  assign(variables, movable, part.a);
  return outcome;
}

// (K a)_i at `positions`, in single precision if its worst-case error is within `tol`.
std::vector<double> decision_sums_at(Indices positions, const Variables& variables,
                                     const Workspace<double>& f64, const Workspace<float>* f32,
                                     double tol) {
  const SparseCoefficients support = nonzero_coefficients(variables);
  std::vector<Index> samples = gather(variables.samples, positions);
  if (f32 != nullptr) {
    const ErrorFactors& factors = f32->arithmetic.factors;
    const double entries = weight_of<float>(support, factors.entries);
    const double updates = weight_of<float>(support, factors.updates);
    const auto is_sure = [&](Index i) {
      return factors.entries[i] * entries + factors.updates[i] * updates <= tol;
    };
    if (std::ranges::all_of(samples, is_sure)) {
      std::vector<double> sums = f32->columns.product_at(positions, support);
      if (is_finite(sums)) return sums;
    }
  }
  std::vector<double> sums =
      Columns<double>(f64.columns.source().uncached(), std::move(samples)).product(support);
  require_finite(sums.data(), std::ssize(sums));
  return sums;
}

}  // namespace

Outcome solve_problem(const Problems& problems, Index which, const Layout& layout,
                      Variables& variables, const Workspace<double>& f64,
                      const Workspace<float>* f32) {
  const Index count = variables.size();
  const Index limit = problems.step_limit < 0
                          ? kDefaultStepLimitBase + kDefaultStepLimitPerVariable * count
                          : problems.step_limit;
  const Outcome outcome =
      solve_without_fixed_variables(variables, f64, f32, problems.tols[which],
                                    {count, limit, problems.shrinking, problems.exact_outcomes});
  std::vector<Index> scored, places;
  Index first = 0;
  for (const Part& part : problems.parts_of(which)) {
    const Index size = layout.size(part.segment);
    std::copy_n(variables.a.data() + first, size, problems.a + part.coefficients);
    for (Index i = 0; problems.scored != nullptr && i < size; ++i) {
      if (!problems.scored[part.terms + i]) continue;
      scored.push_back(first + i);
      places.push_back(part.coefficients + i);
    }
    first += size;
  }
  if (scored.empty()) return outcome;
  const std::vector<double> sums =
      decision_sums_at(scored, variables, f64, f32, problems.tols[which]);
  for (std::size_t k = 0; k < sums.size(); ++k) problems.sums[places[k]] = sums[k];
  return outcome;
}

}  // namespace kc
