#include "smo/subproblem.hpp"

#include <algorithm>
#include <cmath>

#include "gram/block.hpp"
#include "runtime/monitor.hpp"
#include "smo/newton.hpp"

namespace kc {
namespace {

// While bounds are still being found SMO is the faster, so it gets this many steps for each
// variable. A decisive set goes to Newton's method once a turn changes the state of this share
// only.
constexpr Index kSmoStepsBeforeNewton = 16;
constexpr double kSettledFraction = 0.015;

// SMO takes turns of a step for each variable. Where Newton's method does not end it, SMO's share
// of the time grows.
template <class T>
Index alternate_smo_and_newton(const WorkingSetProblem<T>& problem, Goal goal) {
  Index steps = 0, since_newton = 0;
  std::vector<char> was_free = free_variables(problem);
  for (double patience = 1;;) {
    const Index taken = routines<StepRoutines<T>>().optimise(
        problem, goal.gap / problem.gradient_scale,
        std::min(problem.count, goal.step_limit - steps), steps);
    steps += taken, since_newton += taken;
    if (taken < problem.count) return steps;
    checkpoint();
    const std::vector<char> is_free = free_variables(problem);
    Index free = 0, changed = 0;
    for (Index i = 0; i < problem.count; ++i)
      free += is_free[i], changed += is_free[i] != was_free[i];
    was_free = is_free;
    const Index cost = newton_cost(problem, free);
    const bool settled = goal.decisive && changed <= kSettledFraction * free;
    if (since_newton <
        patience * (settled ? cost / 5 : kSmoStepsBeforeNewton * problem.count + 2 * cost))
      continue;
    steps += descend_newton(problem, goal.step_limit - steps);
    since_newton = 0, patience *= 1.3;
  }
}

}  // namespace

template <class T>
typename Subproblem<T>::Result Subproblem<T>::solve(const Variables& variables,
                                                    const GroupThresholds& thresholds,
                                                    const Columns<T>& columns, Indices positions,
                                                    Goal goal) {
  // Each group is padded to whole vectors with copies of its last variable that cannot move.
  const auto second = std::lower_bound(positions.begin(), positions.end(), variables.split);
  std::vector<Index> slots(positions.begin(), second);
  const Index first_count = std::ssize(slots), split = round_up(first_count, kWorkingSetAlignment);
  if (!slots.empty()) slots.resize(split, Index{slots.back()});
  slots.insert(slots.end(), second, positions.end());
  const Index used = std::ssize(slots), count = round_up(used, kWorkingSetAlignment);
  slots.resize(count, Index{slots.back()});

  std::vector<double> a = gather(variables.a, slots);
  std::vector<double> low = gather(variables.low, slots), high = gather(variables.high, slots);
  for (const Range padding : {Range{first_count, split}, Range{used, count}}) {
    for (Index k = padding.begin; k < padding.end; ++k) a[k] = low[k] = high[k] = 0;
  }
  prepare_rows(columns, slots, gather(variables.samples, slots));

  vectors_.reserve(5 * count);
  T *gradient = vectors_.data(), *diagonal = gradient + count;
  const double gradient_scale = thresholds.gap();
  for (int group : {0, 1}) {
    const double middle = thresholds.groups[group].b_up / 2 + thresholds.groups[group].b_low / 2;
    const double offset = std::isfinite(middle) ? middle : 0, inverse_scale = 1 / gradient_scale;
    for (Index k = group == 0 ? 0 : split; k < (group == 0 ? split : count); ++k) {
      gradient[k] = static_cast<T>((variables.gradient[slots[k]] - offset) * inverse_scale);
      diagonal[k] = diagonal_[samples_[k]];
    }
  }
  const WorkingSetProblem<T> problem{
      count,        split,
      a.data(),     low.data(),
      high.data(),  variables.epsilon,
      gradient,     gradient_scale,
      diagonal,     diagonal + count,
      rows_.data(), [](void* self, Index i) { return static_cast<Subproblem*>(self)->make_row(i); },
      this};
  const Index steps = alternate_smo_and_newton(problem, goal);
  padding_ = {first_count, split};
  a.resize(used);
  a.erase(a.begin() + first_count, a.begin() + split);
  return {std::move(a), steps};
}

template <class T>
std::vector<double> Subproblem<T>::product(std::span<const double> before,
                                           const Result& result) const {
  std::vector<const T*> rows;
  std::vector<T> weights;
  for (Index k = 0; k < std::ssize(before); ++k) {
    if (result.a[k] == before[k]) continue;
    rows.push_back(rows_[k < padding_.begin ? k : k + padding_.size()]);
    weights.push_back(static_cast<T>(result.a[k] - before[k]));
  }
  std::vector<double> sums(samples_.size());
  routines<SumRoutines<T>>().combine(rows.data(), weights.data(), std::ssize(rows),
                                     std::ssize(sums), sums.data());
  sums.erase(sums.begin() + padding_.begin, sums.begin() + padding_.end);
  sums.resize(before.size());
  return sums;
}

template <class T>
void Subproblem<T>::prepare_rows(const Columns<T>& columns, Indices slots,
                                 std::vector<Index> samples) {
  if (samples == samples_) return;
  gram_ = &columns.gram();
  samples_ = std::move(samples);
  const Index count = std::ssize(samples_);
  block_.reserve(count * count);
  rows_.assign(count, nullptr);
  rows_made_ = 0;
  if (!columns.is_cached()) {
    packed_rows_ = gram_->pack_rows({Side::left, samples_});
    packed_columns_ = gram_->pack_columns({Side::right, samples_});
    if (makes_rows_lazily(*gram_)) return;
    fill_threaded(*gram_, *packed_rows_, count, *packed_columns_, count, block_.data(), count);
    for (Index i = 0; i < count; ++i) rows_[i] = block_.data() + i * count;
    return;
  }
  for (Index i = 0; i < count; ++i) rows_[i] = block_.data() + i * count;
  const std::vector<Index> missing = columns.recall(slots, block_.data());
  if (!missing.empty()) complete_block(missing);
}

// Computes the rows that the cache lacks in one block, which reads their samples only once. Where
// they cross the other rows, those already hold the mirror image.
template <class T>
void Subproblem<T>::complete_block(const std::vector<Index>& missing) {
  const Index count = std::ssize(samples_), height = std::ssize(missing);
  const bool mirrors = gram_->traits().mirrors_exactly;
  const std::vector<Index> across = mirrors ? missing : first_indices(count);
  const Index width = std::ssize(across);
  const std::vector<Index> rows = gather(samples_, missing), columns = gather(samples_, across);
  const Buffer<T> fresh(height * width);
  fill_threaded(*gram_, *gram_->pack_rows({Side::left, rows}), height,
                *gram_->pack_columns({Side::right, columns}), width, fresh.data(), width);
  const std::vector<Index> known = complement(across, count);
  for (Index k = 0; k < height; ++k) {
    T* row = block_.data() + missing[k] * count;
    for (Index j : known) row[j] = block_[j * count + missing[k]];
    for (Index j = 0; j < width; ++j) row[across[j]] = fresh[k * width + j];
  }
}

template <class T>
const T* Subproblem<T>::make_row(Index i) {
  const Index count = std::ssize(samples_);
  T* row = block_.data() + rows_made_++ * count;
  gram_->fill(*packed_rows_, {i, i + 1}, *packed_columns_, {0, count}, row, count);
  return rows_[i] = row;
}

template class Subproblem<float>;
template class Subproblem<double>;

}  // namespace kc
