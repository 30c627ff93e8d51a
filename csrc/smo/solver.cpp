#include "smo/solver.hpp"

#include <algorithm>
#include <functional>
#include <optional>

namespace kc {
namespace {

// If the worst-case error of the gap exceeds this fraction of `tol`, too little of `tol` remains
// for float32 to aim at.
constexpr double kMaxGapErrorFraction = 0.9;
// Without max_iter, the step limit is the base plus the second constant for each variable.
constexpr Index kDefaultStepLimitBase = 30'000'000, kDefaultStepLimitPerVariable = 500;

// On entry, `variables` holds a feasible starting point, with the linear term p in place of the
// gradient. On return, it holds the solution.
Outcome solve_mixed_precision(Variables& variables, const Workspace<double>& f64,
                              const Workspace<float>* f32, double tol, SolverState state) {
  const std::vector<double> p = variables.gradient;
  const SparseCoefficients initial_support = nonzero_coefficients(variables);
  if (f32 != nullptr) {
    const std::vector<double> initial_a = variables.a;
    if (!initial_support.samples.empty())
      variables.add_to_gradient(f32->columns.product(initial_support));
    DecompositionSolver<float> solver(f32->kernel_data, state, variables, initial_support);
    solver.run(variables, f32->columns, kToleranceSafetyFactor * tol);
    const ErrorFactors& factors = f32->kernel_data.factors;
    const auto total_update_l1 =
        [&, initial_l1 = weighted_l1_norm<float>(initial_support, factors.update_error)] {
          return initial_l1 + solver.total_update_l1();
        };
    // If the gap plus its worst-case error is within `tol`, no float64 check is needed. One more
    // float32 run with a tighter target can often achieve that.
    for (int attempt = 0; !state.needs_f64_outcome && is_finite(variables.gradient); ++attempt) {
      const double gap = std::max(variables.thresholds().gap(), 0.0);
      const double gap_error = f32_gap_error_bound(variables, factors, total_update_l1(), gap);
      if (gap + gap_error <= tol) {
        Outcome outcome = outcome_of(variables, f64.kernel_data.factors, state.steps_taken);
        outcome.gap = gap + gap_error;
        return outcome;
      }
      if (attempt > 0 || !(gap_error < kMaxGapErrorFraction * tol)) break;
      solver.run(variables, f32->columns, (tol - gap_error) / 2);
    }
    if (is_finite(variables.gradient))
      return refine_in_f64(variables, p, f64, *f32, total_update_l1(), tol, state);
    // The float32 run overflowed, so start again in float64.
    assign(variables, first_indices(variables.size()), initial_a);
    variables.gradient = p;
  }
  variables.add_to_gradient(f64.columns.product(initial_support));
  solve_in_f64(variables, f64, p, {}, tol, state);
  return outcome_of(variables, f64.kernel_data.factors, state.steps_taken);
}

// A variable with low = high cannot move; the held-out samples of a fold are such variables. They
// are removed before solving, unless the kernel rows are cached or stored and so include them
// anyway.
Outcome solve_without_fixed_variables(Variables& variables, const Workspace<double>& f64,
                                      const Workspace<float>* f32, double tol, SolverState state) {
  const Index n_fixed =
      std::inner_product(variables.low.begin(), variables.low.end(), variables.high.begin(),
                         Index{0}, std::plus(), std::equal_to());
  if (n_fixed == 0 || n_fixed == variables.size() || f64.columns.is_cached() ||
      f64.columns.source().is_stored)
    return solve_mixed_precision(variables, f64, f32, tol, state);
  std::vector<Index> movable = first_indices(variables.size());
  std::erase_if(movable, [&](Index i) { return variables.low[i] == variables.high[i]; });
  const auto restricted = [&]<class T>(const Workspace<T>& whole) {
    return Workspace<T>{whole.kernel_data, whole.columns.subset(movable)};
  };
  const auto f32_part = f32 ? std::optional(restricted(*f32)) : std::nullopt;
  Variables part = variables.subset(movable);
  const Outcome outcome =
      solve_mixed_precision(part, restricted(f64), f32 ? &*f32_part : nullptr, tol, state);
  assign(variables, movable, part.a);
  return outcome;
}

// Returns (K a)_i at `positions`. It uses float32 if the worst-case error is within `tol`.
std::vector<double> decision_sums_at(Indices positions, const Variables& variables,
                                     const Workspace<double>& f64, const Workspace<float>* f32,
                                     double tol) {
  const SparseCoefficients support = nonzero_coefficients(variables);
  std::vector<Index> samples = gather(variables.samples, positions);
  if (f32 != nullptr) {
    const ErrorFactors& factors = f32->kernel_data.factors;
    const double entry_l1 = weighted_l1_norm<float>(support, factors.entry_error);
    const double update_l1 = weighted_l1_norm<float>(support, factors.update_error);
    const auto is_within_tol = [&](Index i) {
      return factors.entry_error[i] * entry_l1 + factors.update_error[i] * update_l1 <= tol;
    };
    if (std::ranges::all_of(samples, is_within_tol)) {
      std::vector<double> sums = f32->columns.product_at(positions, support);
      if (is_finite(sums)) return sums;
    }
  }
  std::vector<double> sums =
      KernelColumns<double>(f64.columns.source().uncached(), std::move(samples)).product(support);
  require_finite(sums.data(), std::ssize(sums));
  return sums;
}

}  // namespace

Outcome solve_problem(const Problems& problems, Index problem, const SegmentLayout& layout,
                      Variables& variables, const Workspace<double>& f64,
                      const Workspace<float>* f32) {
  const Index count = variables.size();
  const Index limit = problems.step_limit < 0
                          ? kDefaultStepLimitBase + kDefaultStepLimitPerVariable * count
                          : problems.step_limit;
  const Outcome outcome =
      solve_without_fixed_variables(variables, f64, f32, problems.tols[problem],
                                    {count, limit, problems.shrinking, problems.f64_outcomes});
  std::vector<Index> scored, destinations;
  Index first = 0;
  for (const Part& part : problems.parts_of(problem)) {
    const Index size = layout.size(part.segment);
    std::copy_n(variables.a.data() + first, size, problems.a + part.a_offset);
    for (Index i = 0; problems.scored != nullptr && i < size; ++i) {
      if (!problems.scored[part.data_offset + i]) continue;
      scored.push_back(first + i);
      destinations.push_back(part.a_offset + i);
    }
    first += size;
  }
  if (scored.empty()) return outcome;
  const std::vector<double> sums =
      decision_sums_at(scored, variables, f64, f32, problems.tols[problem]);
  for (std::size_t k = 0; k < sums.size(); ++k) problems.sums[destinations[k]] = sums[k];
  return outcome;
}

}  // namespace kc
