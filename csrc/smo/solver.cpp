#include "smo/solver.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>

namespace kc {
namespace {

// The descent aims a little below `tol`, so that the gap also holds when someone else computes it.
constexpr double kAim = 0.95;
// Gradients are computed afresh when their updates may have gathered this share of `tol` in error.
constexpr double kDriftShare = 0.02;
constexpr int kMostRefreshes = 4;
// A worst-case error beyond this share of `tol` leaves too little of it to aim for.
constexpr double kMostHiddenShare = 0.9;
// Without max_iter, a problem gets this many steps, and more for each variable.
constexpr Index kStepsForAny = 30'000'000, kStepsPerVariable = 500;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

void add_to(std::vector<double>& sums, const std::vector<double>& terms) {
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += terms[i];
}

// What rounding could add to the gap, where error_of(sample) bounds a gradient's error. So a far
// outlier counts only if it is near a violation.
template <class Error>
double hidden_gap(const Variables& variables, Error error_of, double gap) {
  double hidden = 0;
  for (int which : {0, 1}) {
    double low = kInfinity, top = -kInfinity;
    for (Index i = variables.group(which).begin; i < variables.group(which).end; ++i) {
      const double error = error_of(variables.samples[i]);
      low = std::min(low, variables.gradient[i] + variables.rise[i] - error);
      top = std::max(top, variables.gradient[i] + variables.fall[i] + error);
    }
    hidden = std::max(hidden, top - low - gap);
  }
  return hidden;
}

// The terms of a gradient can cancel, but their roundings of half an epsilon each do not.
Outcome outcome_of(const Variables& variables, const ErrorFactors& factors, const Budget& budget) {
  const Levels levels = variables.levels();
  const double gap = std::max(levels.gap(), 0.0);
  const double weight = weight_of<double>(support(variables), factors.updates);
  const auto error_of = [&](Index sample) { return weight / 2 * factors.updates[sample]; };
  double total = 0;
  for (double value : variables.a) total += std::abs(value);
  return {.gap = std::max(gap, hidden_gap(variables, error_of, gap)),
          .noise = total > 0 ? weight / 2 * (weight / total) : 0,
          .levels = {variables.level(0), variables.level(1)},
          .lowest = levels.groups[0].low,
          .steps = budget.steps_taken};
}

// The most that the single-precision errors of the gradients can add to `gap`.
double coarse_hidden_gap(const Variables& variables, const ErrorFactors& factors, double travelled,
                         double gap) {
  const double weight = weight_of<float>(support(variables), factors.entries);
  const auto error_of = [&](Index i) {
    return factors.entries[i] * weight + factors.updates[i] * travelled;
  };
  return hidden_gap(variables, error_of, gap);
}

// Descends in double precision from exact gradients. `base` is p; `others` is the support outside
// `variables`, which stays as it is.
void descend_exactly(Variables& variables, const Workspace<double>& exact,
                     const std::vector<double>& base, const Changes& others, double tol,
                     Budget& budget) {
  const auto whole_support = [&] {
    Changes all = support(variables);
    all.samples.insert(all.samples.end(), others.samples.begin(), others.samples.end());
    all.amounts.insert(all.amounts.end(), others.amounts.begin(), others.amounts.end());
    return all;
  };
  double largest = 0;
  for (Index sample : variables.samples)
    largest = std::max(largest, exact.arithmetic.factors.updates[sample]);
  for (int refreshes = 0; refreshes < kMostRefreshes; ++refreshes) {
    Descent<double> descent(exact.arithmetic, budget, variables, whole_support());
    descent.run(variables, exact.columns, kAim * tol);
    require_finite(variables.gradient.data(), variables.size());
    if (descent.travelled() * largest <= kDriftShare * tol) return;
    variables.gradient = base;
    add_to(variables.gradient, exact.columns.product(whole_support()));
  }
}

// Turns a single-precision solution into one that holds in double precision.
class Polisher {
 public:
  Polisher(Variables& variables, const std::vector<double>& p, const Workspace<double>& exact,
           const Workspace<float>& coarse, double travelled)
      : variables_(variables),
        p_(p),
        exact_(exact),
        coarse_(coarse),
        travelled_(travelled),
        is_near_(variables.size()) {}

  Outcome run(double tol, Budget& budget) {
    Levels levels = variables_.levels();
    for (bool solved = false;;) {
      const Changes all = support(variables_);
      if (solved && doubtful(levels, all, 0).empty())
        return outcome_of(variables_, exact_.arithmetic.factors, budget);
      make_exact(doubtful(levels, all, tol), all);
      Variables part = variables_.subset(near_);
      if (part.levels().gap() > (1 + kAim) / 2 * tol) descend(part, tol, budget);
      levels = part.levels();
      solved = true;
    }
  }

 private:
  // The variables, not yet exact, that could come within `slack` of a violation.
  std::vector<Index> doubtful(const Levels& levels, const Changes& all, double slack) const {
    const ErrorFactors& factors = coarse_.arithmetic.factors;
    const double support_weight = weight_of<float>(all, factors.entries);
    std::vector<Index> found;
    for (int which : {0, 1}) {
      const auto [low, top] = levels.groups[which];
      const double above = std::max(low, top) + slack, below = std::min(low, top) - slack;
      for (Index i = variables_.group(which).begin, end = variables_.group(which).end; i < end;
           ++i) {
        const Index sample = variables_.samples[i];
        const double g = variables_.gradient[i];
        const double error =
            factors.entries[sample] * support_weight + factors.updates[sample] * travelled_;
        const bool safe =
            (g + variables_.rise[i] - error >= above) & (g + variables_.fall[i] + error <= below);
        if (!safe && !is_near_[i]) found.push_back(i);
      }
    }
    return found;
  }

  void make_exact(const std::vector<Index>& positions, const Changes& all) {
    const Columns<double> columns(exact_.columns.source().uncached(),
                                  gather(variables_.samples, positions));
    const std::vector<double> sums = columns.product(all);
    require_finite(sums.data(), std::ssize(sums));
    for (std::size_t k = 0; k < positions.size(); ++k) {
      const Index i = positions[k];
      variables_.gradient[i] = p_[i] + sums[k];
      is_near_[i] = true;
    }
    const auto middle = near_.insert(near_.end(), positions.begin(), positions.end());
    std::inplace_merge(near_.begin(), middle, near_.end());
  }

  void descend(Variables& part, double tol, Budget& budget) {
    const std::vector<Index> rest = complement(near_, variables_.size());
    const Workspace<double> workspace{exact_.arithmetic, {exact_.columns.source(), part.samples}};
    descend_exactly(part, workspace, gather(p_, near_), support(variables_.subset(rest)), tol,
                    budget);
    const Changes changes = assign(variables_, near_, part.a);
    for (Index k = 0; k < part.size(); ++k) variables_.gradient[near_[k]] = part.gradient[k];
    travelled_ += weight_of<float>(changes, coarse_.arithmetic.factors.updates);
    const std::vector<double> update = coarse_.columns.product_at(rest, changes);
    for (std::size_t k = 0; k < rest.size(); ++k) variables_.gradient[rest[k]] += update[k];
  }

  Variables& variables_;
  const std::vector<double>& p_;
  const Workspace<double>& exact_;
  const Workspace<float>& coarse_;
  double travelled_;
  std::vector<Index> near_;  // the variables whose gradients are exact, rising
  std::vector<char> is_near_;
};

// On entry `variables` hold a feasible start, with p for the gradient; on return, the solution.
Outcome solve(Variables& variables, const Workspace<double>& exact, const Workspace<float>* coarse,
              double tol, Budget budget) {
  const std::vector<double> p = variables.gradient;
  const Changes start = support(variables);
  if (coarse != nullptr) {
    const std::vector<double> first_a = variables.a;
    if (!start.samples.empty()) add_to(variables.gradient, coarse->columns.product(start));
    Descent<float> descent(coarse->arithmetic, budget, variables, start);
    descent.run(variables, coarse->columns, kAim * tol);
    const ErrorFactors& factors = coarse->arithmetic.factors;
    const auto travelled = [&, first = weight_of<float>(start, factors.updates)] {
      return first + descent.travelled();
    };
    // A little more descent can leave room for the worst error, which saves the check.
    for (int tries = 0; !budget.exact_outcome && is_finite(variables.gradient); ++tries) {
      const double gap = std::max(variables.levels().gap(), 0.0);
      const double hidden = coarse_hidden_gap(variables, factors, travelled(), gap);
      if (gap + hidden <= tol) {
        Outcome outcome = outcome_of(variables, exact.arithmetic.factors, budget);
        outcome.gap = gap + hidden;
        return outcome;
      }
      if (tries > 0 || !(hidden < kMostHiddenShare * tol)) break;
      descent.run(variables, coarse->columns, (tol - hidden) / 2);
    }
    if (is_finite(variables.gradient))
      return Polisher(variables, p, exact, *coarse, travelled()).run(tol, budget);
    assign(variables, first_indices(variables.size()), first_a);
    variables.gradient = p;
  }
  add_to(variables.gradient, exact.columns.product(start));
  descend_exactly(variables, exact, p, {}, tol, budget);
  return outcome_of(variables, exact.arithmetic.factors, budget);
}

// A fold's held-out samples cannot move. They stay only where rows in memory include them anyway.
Outcome solve_movable(Variables& variables, const Workspace<double>& exact,
                      const Workspace<float>* coarse, double tol, Budget budget) {
  const Index fixed =
      std::inner_product(variables.low.begin(), variables.low.end(), variables.high.begin(),
                         Index{0}, std::plus(), std::equal_to());
  if (fixed == 0 || fixed == variables.size() || exact.columns.is_cached() ||
      exact.columns.source().is_stored)
    return solve(variables, exact, coarse, tol, budget);
  std::vector<Index> movable = first_indices(variables.size());
  std::erase_if(movable, [&](Index i) { return variables.low[i] == variables.high[i]; });
  const auto narrowed = [&]<class T>(const Workspace<T>& whole) {
    return Workspace<T>{whole.arithmetic, whole.columns.subset(movable)};
  };
  const auto coarse_part = coarse ? std::optional(narrowed(*coarse)) : std::nullopt;
  Variables part = variables.subset(movable);
  const Outcome outcome =
      solve(part, narrowed(exact), coarse ? &*coarse_part : nullptr, tol, budget);
  assign(variables, movable, part.a);
  return outcome;
}

// (K a)_i at `positions`, in single precision if its worst-case error is within `tol`.
std::vector<double> sums_at(Indices positions, const Variables& variables,
                            const Workspace<double>& exact, const Workspace<float>* coarse,
                            double tol) {
  const Changes all = support(variables);
  std::vector<Index> samples = gather(variables.samples, positions);
  if (coarse != nullptr) {
    const ErrorFactors& factors = coarse->arithmetic.factors;
    const double entries = weight_of<float>(all, factors.entries);
    const double updates = weight_of<float>(all, factors.updates);
    const auto is_sure = [&](Index i) {
      return factors.entries[i] * entries + factors.updates[i] * updates <= tol;
    };
    if (std::ranges::all_of(samples, is_sure)) {
      std::vector<double> sums = coarse->columns.product_at(positions, all);
      if (is_finite(sums)) return sums;
    }
  }
  std::vector<double> sums =
      Columns<double>(exact.columns.source().uncached(), std::move(samples)).product(all);
  require_finite(sums.data(), std::ssize(sums));
  return sums;
}

}  // namespace

Outcome solve_problem(const Problems& problems, Index which, const Layout& layout,
                      Variables& variables, const Workspace<double>& exact,
                      const Workspace<float>* coarse) {
  const Index count = variables.size();
  const Index limit =
      problems.step_limit < 0 ? kStepsForAny + kStepsPerVariable * count : problems.step_limit;
  const Outcome outcome =
      solve_movable(variables, exact, coarse, problems.tols[which],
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
  const std::vector<double> sums = sums_at(scored, variables, exact, coarse, problems.tols[which]);
  for (std::size_t k = 0; k < sums.size(); ++k) problems.sums[places[k]] = sums[k];
  return outcome;
}

}  // namespace kc
