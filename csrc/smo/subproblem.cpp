#include "smo/subproblem.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/monitor.hpp"
#include "smo/newton.hpp"

namespace kc {
namespace {

// SMO is faster than Newton's method while variables are still moving to and from their bounds, so
// it first gets this many steps per variable. With `prefer_newton`, Newton's method starts sooner:
// as soon as the variables that became free or bounded in one batch of SMO steps are at most
// kSettledFraction of the free ones.
constexpr Index kSmoStepsBeforeNewton = 16;
constexpr double kSettledFraction = 0.015;

// Runs SMO in batches of one step per variable, and Newton's method between batches once SMO has
// had enough time. Each Newton run that does not finish the subproblem lengthens the wait for the
// next. Returns the work done, counted in SMO steps.
template <class T>
Index alternate_smo_and_newton(const WorkingSetProblem<T>& problem, InnerStopping stopping) {
  Index steps = 0, steps_since_newton = 0;
  std::vector<char> was_free = free_variables(problem);
  for (double backoff = 1;;) {
    const Index taken = routines<StepRoutines<T>>().optimise(
        problem, stopping.gap / problem.gradient_scale,
        std::min(problem.count, stopping.step_limit - steps), steps);
    steps += taken, steps_since_newton += taken;
    if (taken < problem.count) return steps;
    checkpoint();
    const std::vector<char> is_free = free_variables(problem);
    Index n_free = 0, n_changed = 0;
    for (Index i = 0; i < problem.count; ++i)
      n_free += is_free[i], n_changed += is_free[i] != was_free[i];
    was_free = is_free;
    const Index cost = newton_cost(problem, n_free);
    const bool settled = stopping.prefer_newton && n_changed <= kSettledFraction * n_free;
    if (steps_since_newton <
        backoff * (settled ? cost / 5 : kSmoStepsBeforeNewton * problem.count + 2 * cost))
      continue;
    steps += run_newton(problem, stopping.step_limit - steps);
    steps_since_newton = 0, backoff *= 1.3;
  }
}

}  // namespace

template <class T>
typename Subproblem<T>::Result Subproblem<T>::solve(const Variables& variables,
                                                    const GroupThresholds& thresholds,
                                                    const KernelColumns<T>& columns,
                                                    Indices positions, InnerStopping stopping) {
  // Each group is padded to whole SIMD vectors with copies of its last variable. The copies have
  // low = high = 0, so they cannot move. `slots` maps the padded layout to positions.
  const auto second_group_start =
      std::lower_bound(positions.begin(), positions.end(), variables.split);
  std::vector<Index> slots(positions.begin(), second_group_start);
  const Index first_group_size = std::ssize(slots),
              split = round_up(first_group_size, kWorkingSetAlignment);
  if (!slots.empty()) slots.resize(split, Index{slots.back()});
  slots.insert(slots.end(), second_group_start, positions.end());
  const Index used = std::ssize(slots), count = round_up(used, kWorkingSetAlignment);
  slots.resize(count, Index{slots.back()});

  std::vector<double> a = gather(variables.a, slots);
  std::vector<double> low = gather(variables.low, slots), high = gather(variables.high, slots);
  for (const Range padding : {Range{first_group_size, split}, Range{used, count}}) {
    for (Index k = padding.begin; k < padding.end; ++k) a[k] = low[k] = high[k] = 0;
  }
  block_.load(columns, slots, gather(variables.samples, slots));

  work_.reserve(5 * count);
  T *gradient = work_.data(), *diagonal = gradient + count;
  const double gradient_scale = thresholds.gap();
  std::array<double, 2> offsets;
  for (int group : {0, 1}) {
    const double middle = thresholds.groups[group].b_up / 2 + thresholds.groups[group].b_low / 2;
    const double offset = std::isfinite(middle) ? middle : 0, inverse_scale = 1 / gradient_scale;
    offsets[group] = offset;
    for (Index k = group == 0 ? 0 : split; k < (group == 0 ? split : count); ++k) {
      gradient[k] = static_cast<T>((variables.gradient[slots[k]] - offset) * inverse_scale);
      diagonal[k] = diagonal_[block_.samples()[k]];
    }
  }
  const auto row_callback = [](void* block, Index i) {
    return static_cast<WorkingSetBlock<T>*>(block)->compute_row(i);
  };
  const WorkingSetProblem<T> problem{
      count,    split,          a.data(), low.data(),       high.data(),   variables.epsilon,
      gradient, gradient_scale, diagonal, diagonal + count, block_.rows(), row_callback,
      &block_};
  const Index steps = alternate_smo_and_newton(problem, stopping);
  padding_ = {first_group_size, split};
  std::vector<double> new_gradient(count);
  for (Index k = 0; k < count; ++k)
    new_gradient[k] = gradient[k] * gradient_scale + offsets[k >= split];
  for (std::vector<double>* values : {&a, &new_gradient}) {
    values->resize(used);
    values->erase(values->begin() + first_group_size, values->begin() + split);
  }
  return {std::move(a), std::move(new_gradient), steps};
}

template <class T>
std::vector<double> Subproblem<T>::product(std::span<const double> before,
                                           const Result& result) const {
  std::vector<const T*> rows;
  std::vector<T> weights;
  for (Index k = 0; k < std::ssize(before); ++k) {
    if (result.a[k] == before[k]) continue;
    rows.push_back(block_.rows()[k < padding_.begin ? k : k + padding_.size()]);
    weights.push_back(static_cast<T>(result.a[k] - before[k]));
  }
  std::vector<double> sums(block_.samples().size());
  routines<SumRoutines<T>>().add_weighted_rows(rows.data(), weights.data(), std::ssize(rows),
                                               std::ssize(sums), sums.data());
  sums.erase(sums.begin() + padding_.begin, sums.begin() + padding_.end);
  sums.resize(before.size());
  return sums;
}

template class Subproblem<float>;
template class Subproblem<double>;

}  // namespace kc
