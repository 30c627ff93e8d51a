#include "smo/descent.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/monitor.hpp"
#include "smo/selection.hpp"

namespace kc {
namespace {

// These constants were chosen by counting the cycles of twelve real problems. The optimum is flat:
// halving or doubling any one of them changed the total by less than a tenth.
//
// A working set is solved until its gap is this share of the whole problem's. A set that is a small
// part of the problem stops sooner, since the next ones will undo its finer work.
constexpr double kInnerGapFraction = 0.15, kSmallSetInnerGapFraction = 0.3;
constexpr Index kSmallSetRatio = 8;
// A small problem starts with rounds of this many steps for each variable in all, which go as deep
// as the digits of SMO's scores allow.
constexpr Index kInitialStepsPerVariable = 2;
template <class T>
constexpr double kMinInnerGapFraction = sizeof(T) == 4 ? 4e-3 : 1e-6;
constexpr double kInitialTargetFraction = 0.9;
// A round ends after this many steps, so that shrinking gets its turn.
constexpr Index kMaxInnerSteps = 200'000;
// Shrinking starts when fewer than this share of the variables are live.
// A small problem that drags on shrinks sooner, since each of its many steps scans it all.
constexpr double kShrinkFraction = 0.5, kLateShrinkFraction = 0.85;
constexpr Index kMinVariablesToShrink = 128, kLateIteration = 8;

// Cycles of a round for each variable, and of its steps for each entry of its set's block.
constexpr double kGradientScanCycles = 30, kSmoCyclesPerBlockEntry = 0.8;

// A step costs in proportion to the set, and a round to the problem: the square root balances them.
// A dear kernel gets small sets, which touch fewer rows. A small problem is one set, and keeps its
// rows.
template <class T>
Index working_set_size(Index variables, const Columns<T>& columns) {
  if (columns.source().is_stored || variables <= (columns.is_cached() ? 300 : 600))
    return variables;
  const double root = std::sqrt(variables);
  if (const Factor* factor = columns.source().factor) {
    // The set's block and steps then cost as much as the round's pass over all variables.
    const double size = root * std::sqrt((factor->cost() + kGradientScanCycles) /
                                         (columns.gram().traits().cost + kSmoCyclesPerBlockEntry));
    return round_up(static_cast<Index>(std::clamp(size, 96.0, 1200.0)), kPanelColumns);
  }
  const double size = columns.is_cached()
                          ? std::max(2.5 * root, 144.0)
                          : std::min((makes_rows_lazily(columns.gram()) ? 10 : 7) * root, 1200.0);
  return round_up(static_cast<Index>(size), kPanelColumns);
}

// A problem drags, as with a large C, once one round or all of them take this many steps for each
// variable. (Sets smaller than the kernel's rank are quick, and get nowhere.) It then needs all its
// free variables in one set, if they fit, where Newton's method can end it.
constexpr Index kSlowInnerSteps = 4, kSlowTotalSteps = 16, kMaxFreeInWorkingSet = 1500;
// Newton's method gains many digits at once, so single precision hands a dragging problem over at
// this many times its noise, if it could not finish anyway.
constexpr double kSwitchToF64ErrorRatio = 10;
// Rounding makes a singular matrix indefinite, and SMO then wanders at a gap of up to this many
// times the noise. There a round in single precision is kept short, and if the gap has grown by its
// end, double precision takes over.
constexpr double kStagnationErrorRatio = 200;
// The typical size of a sample is the mean, up to this many times the median.
constexpr double kMaxMeanToMedianNorm = 100;

// Steps enough to show that a problem drags, and to pay for a turn of Newton's method.
Index short_inner_step_limit(Index set) { return kSlowInnerSteps * set + set * set / 64; }

// Zero if they do not fit.
Index working_set_size_for_free(const Variables& variables, Indices active_set) {
  const Index free = std::count_if(active_set.begin(), active_set.end(),
                                   [&](Index i) { return variables.is_free(i); });
  if (free > kMaxFreeInWorkingSet) return 0;
  return std::min(round_up(7 * free / 5, kPanelColumns),
                  kMaxWorkingSetSize - 2 * kWorkingSetAlignment);
}

}  // namespace

template <class T>
Descent<T>::Descent(const Arithmetic<T>& arithmetic, Budget& budget, const Variables& variables,
                    const SparseCoefficients& start)
    : arithmetic_(arithmetic), budget_(budget), subproblem_(arithmetic.diagonal.data()) {
  const auto& sizes = arithmetic.factors.sizes;
  // A mean would follow one far outlier, and end the descent while the others can still gain.
  std::vector<double> own = gather(sizes, variables.samples);
  const auto middle = own.begin() + own.size() / 2;
  std::nth_element(own.begin(), middle, own.end());
  double mean = 0;
  for (double size : own) mean += size / std::ssize(own);
  if (!own.empty())
    typical_size_ = *middle > 0 ? std::min(mean, kMaxMeanToMedianNorm * *middle) : mean;
  for (std::size_t k = 0; k < start.samples.size(); ++k) {
    energy_ += std::pow(start.values[k] * sizes[start.samples[k]], 2);
  }
}

template <class T>
void Descent<T>::run(Variables& variables, const Columns<T>& columns, double tol) {
  tol_ = tol;
  descend(variables, columns);
}

// The error to expect in a gradient: that of its terms, adding up as a random walk.
template <class T>
double Descent<T>::noise(double energy) const {
  return std::numeric_limits<T>::epsilon() * typical_size_ * std::sqrt(std::max(energy, 0.0));
}

template <class T>
double Descent<T>::target(const GroupThresholds& thresholds) const {
  const double error = noise(energy_);
  double max_threshold = 0;
  for (const auto [b_up, b_low] : thresholds.groups) {
    if (b_low > b_up) max_threshold = std::max({max_threshold, std::abs(b_up), std::abs(b_low)});
  }
  const double resolution = 4 * std::numeric_limits<double>::epsilon() * max_threshold;
  if constexpr (sizeof(T) == 8) return std::max({tol_, error / 8, resolution});
  const bool hand_over = budget_.dragging && 4 * error > tol_;
  return std::max({tol_ - error, (hand_over ? kSwitchToF64ErrorRatio : 1) * error, resolution});
}

template <class T>
void Descent<T>::descend(Variables& variables, const Columns<T>& columns) {
  Index size = working_set_size(variables.size(), columns);
  WorkingSet working_set;
  for (Index rounds = 0; !stalled_ && !budget_.is_spent(); ++rounds) {
    checkpoint();
    const GroupThresholds thresholds = variables.thresholds();
    const double gap = thresholds.gap(), goal = target(thresholds);
    if (gap <= goal) return;
    report_error(gap);
    const bool late =
        (budget_.dragging || rounds >= kLateIteration) && variables.size() <= kMaxWorkingSetSize;
    // Most small problems end within a few steps for each variable, in one or two rounds.
    const Index first_steps =
        variables.size() <= size
            ? kInitialStepsPerVariable * budget_.variables - budget_.steps_taken
            : 0;
    if (first_steps > 0 && variables.size() == budget_.variables) {
      stalled_ = !round(variables, thresholds, columns, first_indices(variables.size()),
                        {std::max(goal * kInitialTargetFraction, kMinInnerGapFraction<T> * gap),
                         std::min(first_steps, budget_.step_limit - budget_.steps_taken), false});
      continue;
    }
    const std::vector<Index> active_set = active_variables(variables, thresholds);
    if (budget_.shrinking && rounds > 0 && variables.size() > kMinVariablesToShrink &&
        std::ssize(active_set) <
            (late ? kLateShrinkFraction : kShrinkFraction) * variables.size()) {
      shrink(variables, columns, active_set);
      continue;
    }
    const Index roomy = budget_.dragging ? working_set_size_for_free(variables, active_set) : 0;
    size = std::max(size, roomy);
    const std::vector<Index> set =
        variables.size() <= size
            ? first_indices(variables.size())
            : working_set.next(variables, thresholds, active_set, size, roomy > 0);
    const double progress =
        variables.size() > kSmallSetRatio * size ? kSmallSetInnerGapFraction : kInnerGapFraction;
    const bool holds_all_free = roomy > 0 || variables.size() <= size;
    const bool may_wander = sizeof(T) == 4 && gap < kStagnationErrorRatio * noise(energy_);
    const Index before = budget_.steps_taken;
    const Index most = may_wander ? short_inner_step_limit(std::ssize(set)) : kMaxInnerSteps;
    stalled_ =
        !round(variables, thresholds, columns, set,
               {std::max(goal / 2, progress * gap), std::min(most, budget_.step_limit - before),
                budget_.dragging && holds_all_free});
    const bool used_up = may_wander && budget_.steps_taken - before >= most;
    stalled_ |= used_up && variables.thresholds().gap() > gap;
  }
}

// Returns false if there is no progress left to make in this precision.
template <class T>
bool Descent<T>::round(Variables& variables, const GroupThresholds& thresholds,
                       const Columns<T>& columns, Indices set, Goal goal) {
  const auto result = subproblem_.solve(variables, thresholds, columns, set, goal);
  double energy = energy_;
  for (std::size_t k = 0; k < set.size(); ++k) {
    const double size = arithmetic_.factors.sizes[variables.samples[set[k]]];
    energy += std::pow(result.a[k] * size, 2) - std::pow(variables.a[set[k]] * size, 2);
  }
  // Single precision must not wander off to where its error exceeds the gap that it is closing.
  if (sizeof(T) == 4 && !(noise(energy) < thresholds.gap())) return false;
  energy_ = energy;
  budget_.steps_taken += result.steps;
  budget_.dragging |= result.steps > kSlowInnerSteps * std::ssize(set) ||
                      budget_.steps_taken > kSlowTotalSteps * budget_.variables;

  const bool whole = std::ssize(set) == variables.size();
  std::vector<double> update =
      whole ? subproblem_.product(variables.a, result) : std::vector<double>();
  const SparseCoefficients changes = assign(variables, set, result.a);
  travelled_ += weight_of<T>(changes, arithmetic_.factors.updates);
  if (!whole) update = columns.product(changes);
  variables.add_to_gradient(update);
  return !changes.samples.empty() && is_finite(update);
}

template <class T>
void Descent<T>::shrink(Variables& variables, const Columns<T>& columns, Indices active_set) {
  Variables part = variables.subset(active_set);
  descend(part, columns.subset(active_set));
  const SparseCoefficients changes = assign(variables, active_set, part.a);
  for (Index k = 0; k < part.size(); ++k) variables.gradient[active_set[k]] = part.gradient[k];
  const std::vector<Index> stuck = complement(active_set, variables.size());
  const std::vector<double> update = columns.product_at(stuck, changes);
  for (std::size_t k = 0; k < stuck.size(); ++k) variables.gradient[stuck[k]] += update[k];
  stalled_ |= !is_finite(update);
}

template class Descent<float>;
template class Descent<double>;

}  // namespace kc
