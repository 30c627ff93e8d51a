#include "smo/subproblem.hpp"

#include <algorithm>
#include <cmath>

#include "gram/block.hpp"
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
  prepare_rows(columns, slots, gather(variables.samples, slots));

  work_.reserve(5 * count);
  T *gradient = work_.data(), *diagonal = gradient + count;
  const double gradient_scale = thresholds.gap();
  for (int group : {0, 1}) {
    const double middle = thresholds.groups[group].b_up / 2 + thresholds.groups[group].b_low / 2;
    const double offset = std::isfinite(middle) ? middle : 0, inverse_scale = 1 / gradient_scale;
    for (Index k = group == 0 ? 0 : split; k < (group == 0 ? split : count); ++k) {
      gradient[k] = static_cast<T>((variables.gradient[slots[k]] - offset) * inverse_scale);
      diagonal[k] = diagonal_[samples_[k]];
    }
  }
  const auto row_callback = [](void* self, Index i) {
    return static_cast<Subproblem*>(self)->compute_row(i);
  };
  const WorkingSetProblem<T> problem{
      count,    split,          a.data(), low.data(),       high.data(),  variables.epsilon,
      gradient, gradient_scale, diagonal, diagonal + count, rows_.data(), row_callback,
      this};
  const Index steps = alternate_smo_and_newton(problem, stopping);
  padding_ = {first_group_size, split};
  a.resize(used);
  a.erase(a.begin() + first_group_size, a.begin() + split);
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
  routines<SumRoutines<T>>().add_weighted_rows(rows.data(), weights.data(), std::ssize(rows),
                                               std::ssize(sums), sums.data());
  sums.erase(sums.begin() + padding_.begin, sums.begin() + padding_.end);
  sums.resize(before.size());
  return sums;
}

// Sets up rows_ for a new working set. Without a cache the block is computed, now or lazily. With
// one, the cached rows are copied and only the others are computed.
template <class T>
void Subproblem<T>::prepare_rows(const KernelColumns<T>& columns, Indices slots,
                                 std::vector<Index> samples) {
  if (samples == samples_) return;
  gram_ = &columns.gram();
  samples_ = std::move(samples);
  const Index count = std::ssize(samples_);
  block_.reserve(count * count);
  rows_.assign(count, nullptr);
  rows_computed_ = 0;
  if (!columns.is_cached()) {
    packed_rows_ = gram_->pack_rows({Side::left, samples_});
    packed_columns_ = gram_->pack_columns({Side::right, samples_});
    if (computes_rows_lazily(*gram_)) return;
    fill_threaded(*gram_, *packed_rows_, count, *packed_columns_, count, block_.data(), count);
    for (Index i = 0; i < count; ++i) rows_[i] = block_.data() + i * count;
    return;
  }
  for (Index i = 0; i < count; ++i) rows_[i] = block_.data() + i * count;
  const std::vector<Index> missing = columns.gather_cached_block(slots, block_.data());
  if (!missing.empty()) complete_block(missing);
}

// Computes the rows that were not in the cache as one block, so that their samples are read only
// once. If K_ij and K_ji have the same bits, the entries in the columns of the cached rows are
// copied from those rows instead.
template <class T>
void Subproblem<T>::complete_block(const std::vector<Index>& missing) {
  const Index count = std::ssize(samples_), height = std::ssize(missing);
  const bool can_mirror = gram_->traits().bitwise_symmetric;
  const std::vector<Index> column_positions = can_mirror ? missing : first_indices(count);
  const Index width = std::ssize(column_positions);
  const std::vector<Index> rows = gather(samples_, missing),
                           columns = gather(samples_, column_positions);
  const Buffer<T> computed(height * width);
  fill_threaded(*gram_, *gram_->pack_rows({Side::left, rows}), height,
                *gram_->pack_columns({Side::right, columns}), width, computed.data(), width);
  const std::vector<Index> mirrored_columns = complement(column_positions, count);
  for (Index k = 0; k < height; ++k) {
    T* row = block_.data() + missing[k] * count;
    for (Index j : mirrored_columns) row[j] = block_[j * count + missing[k]];
    for (Index j = 0; j < width; ++j) row[column_positions[j]] = computed[k * width + j];
  }
}

template <class T>
const T* Subproblem<T>::compute_row(Index i) {
  const Index count = std::ssize(samples_);
  T* row = block_.data() + rows_computed_++ * count;
  gram_->fill(*packed_rows_, {i, i + 1}, *packed_columns_, {0, count}, row, count);
  return rows_[i] = row;
}

template class Subproblem<float>;
template class Subproblem<double>;

}  // namespace kc
