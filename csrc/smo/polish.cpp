#include "smo/polish.hpp"

#include <algorithm>

#include "gram/apply.hpp"

namespace kc {
namespace {

// Gradients are computed afresh when their updates may have gathered this share of `tol` in error.
constexpr double kMaxDriftFraction = 0.02;
constexpr int kMaxGradientRecomputations = 4;
// A symmetric product takes this many cycles to use an entry twice.
constexpr double kSymmetricReuseCycles = 2;

// Whether the block among this many support vectors is better computed as a triangle.
bool prefers_symmetric_product(const Source<double>& source, Index count) {
  const Traits traits = source.gram.traits();
  if (source.factor || source.is_stored || !traits.symmetric) return false;
  return symmetric_share(traits, count) * (traits.cost + kSymmetricReuseCycles) < traits.cost;
}

// (K a)_i at `positions`, which rise. `all` is the support.
std::vector<double> f64_decision_sums(const Source<double>& source, const Variables& variables,
                                      Indices positions, const SparseCoefficients& support) {
  const auto product = [&](Indices at, const SparseCoefficients& changes) {
    return Columns<double>(source, gather(variables.samples, at)).product(changes);
  };
  std::vector<Index> inside, outside;  // the support
  for (Index i : positions) (variables.a[i] != 0 ? inside : outside).push_back(i);
  if (!prefers_symmetric_product(source, std::ssize(inside))) return product(positions, support);

  std::vector<double> mutual(inside.size());
  apply_symmetric(source.gram, gather(variables.samples, inside),
                  gather(variables.a, inside).data(), 1, mutual.data());
  const std::vector<double> rest =
      product(inside, nonzero_coefficients(variables.subset(complement(inside, variables.size()))));
  const std::vector<double> others = product(outside, support);
  std::vector<double> sums;
  for (std::size_t in = 0, out = 0; Index i : positions) {
    const bool is_inside = variables.a[i] != 0;
    sums.push_back(is_inside ? mutual[in] + rest[in] : others[out]);
    ++(is_inside ? in : out);
  }
  return sums;
}

class IterativeRefinement {
 public:
  IterativeRefinement(Variables& variables, const std::vector<double>& p,
                      const Workspace<double>& f64, const Workspace<float>& f32, double travelled)
      : variables_(variables),
        p_(p),
        f64_(f64),
        f32_(f32),
        travelled_(travelled),
        is_near_(variables.size()) {}

  Outcome run(double tol, Budget& budget) {
    GroupThresholds thresholds = variables_.thresholds();
    for (bool solved = false;;) {
      const SparseCoefficients support = nonzero_coefficients(variables_);
      if (solved && doubtful(thresholds, support, 0).empty())
        return outcome_of(variables_, f64_.arithmetic.factors, budget.steps_taken);
      make_exact(doubtful(thresholds, support, tol), support);
      Variables part = variables_.subset(near_);
      if (part.thresholds().gap() > (1 + kAim) / 2 * tol) descend(part, tol, budget);
      thresholds = part.thresholds();
      solved = true;
    }
  }

 private:
  // The variables, not yet exact, that could come within `slack` of a violation.
  std::vector<Index> doubtful(const GroupThresholds& thresholds, const SparseCoefficients& support,
                              double slack) const {
    const ErrorFactors& factors = f32_.arithmetic.factors;
    const double support_weight = weight_of<float>(support, factors.entries);
    std::vector<Index> found;
    for (int group : {0, 1}) {
      const auto [b_up, b_low] = thresholds.groups[group];
      const double above = std::max(b_up, b_low) + slack, below = std::min(b_up, b_low) - slack;
      for (Index i = variables_.group_range(group).begin, end = variables_.group_range(group).end;
           i < end; ++i) {
        const Index sample = variables_.samples[i];
        const double g = variables_.gradient[i];
        const double error =
            factors.entries[sample] * support_weight + factors.updates[sample] * travelled_;
        const bool safe = (g + variables_.right_subgradient[i] - error >= above) &
                          (g + variables_.left_subgradient[i] + error <= below);
        if (!safe && !is_near_[i]) found.push_back(i);
      }
    }
    return found;
  }

  void make_exact(const std::vector<Index>& positions, const SparseCoefficients& support) {
    const std::vector<double> sums =
        f64_decision_sums(f64_.columns.source().uncached(), variables_, positions, support);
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
    const Workspace<double> workspace{f64_.arithmetic, {f64_.columns.source(), part.samples}};
    descend_exactly(part, workspace, gather(p_, near_),
                    nonzero_coefficients(variables_.subset(rest)), tol, budget);
    const SparseCoefficients changes = assign(variables_, near_, part.a);
    for (Index k = 0; k < part.size(); ++k) variables_.gradient[near_[k]] = part.gradient[k];
    travelled_ += weight_of<float>(changes, f32_.arithmetic.factors.updates);
    const std::vector<double> update = f32_.columns.product_at(rest, changes);
    for (std::size_t k = 0; k < rest.size(); ++k) variables_.gradient[rest[k]] += update[k];
  }

  Variables& variables_;
  const std::vector<double>& p_;
  const Workspace<double>& f64_;
  const Workspace<float>& f32_;
  double travelled_;
  std::vector<Index> near_;  // the variables whose gradients are exact, rising
  std::vector<char> is_near_;
};

}  // namespace

void descend_exactly(Variables& variables, const Workspace<double>& f64,
                     const std::vector<double>& base, const SparseCoefficients& others, double tol,
                     Budget& budget) {
  const auto whole_support = [&] {
    SparseCoefficients support = nonzero_coefficients(variables);
    support.samples.insert(support.samples.end(), others.samples.begin(), others.samples.end());
    support.values.insert(support.values.end(), others.values.begin(), others.values.end());
    return support;
  };
  double largest = 0;
  for (Index sample : variables.samples)
    largest = std::max(largest, f64.arithmetic.factors.updates[sample]);
  for (int refreshes = 0; refreshes < kMaxGradientRecomputations; ++refreshes) {
    Descent<double> descent(f64.arithmetic, budget, variables, whole_support());
    descent.run(variables, f64.columns, kAim * tol);
    require_finite(variables.gradient.data(), variables.size());
    if (descent.travelled() * largest <= kMaxDriftFraction * tol) return;
    variables.gradient = base;
    variables.add_to_gradient(f64.columns.product(whole_support()));
  }
}

Outcome polish(Variables& variables, const std::vector<double>& p, const Workspace<double>& f64,
               const Workspace<float>& f32, double travelled, double tol, Budget& budget) {
  return IterativeRefinement(variables, p, f64, f32, travelled).run(tol, budget);
}

}  // namespace kc
