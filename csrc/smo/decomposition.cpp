#include "smo/decomposition.hpp"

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
// A subproblem is solved until its KKT gap is this fraction of the whole problem's. If the problem
// is more than kSmallSetRatio times the size of the working set, the subproblem stops sooner, since
// later iterations would undo a more accurate solution. On a remote back end it goes on, because
// that saves rounds.
constexpr double kInnerGapFraction = 0.15, kSmallSetInnerGapFraction = 0.3;
constexpr Index kSmallSetRatio = 8;
// A problem that fits in one working set starts with up to this many steps per variable in total.
// In that phase, one outer iteration reduces the gap by as much as the precision of SMO's scores
// allows (kMinInnerGapFraction), or to just below the final target (kInitialTargetFraction).
constexpr Index kInitialStepsPerVariable = 2;
template <class T>
constexpr double kMinInnerGapFraction = sizeof(T) == 4 ? 4e-3 : 1e-6;
constexpr double kInitialTargetFraction = 0.9;
// An outer iteration ends after this many SMO steps, so that shrinking is tried regularly.
constexpr Index kMaxInnerSteps = 200'000;
// The problem is shrunk when the active set has less than this fraction of its variables. A small
// problem that converges slowly or has reached iteration kLateIteration is shrunk sooner, since
// each of its many SMO steps scans all of its variables.
constexpr double kShrinkFraction = 0.5, kLateShrinkFraction = 0.85;
constexpr Index kMinVariablesToShrink = 128, kLateIteration = 8;

// The cycles that an outer iteration spends per variable, and that its SMO steps spend per entry of
// the working set's block.
constexpr double kGradientScanCycles = 30, kSmoCyclesPerBlockEntry = 0.8;

// The upper limit leaves room to pad both groups of a working set.
constexpr Index kMinRemoteSetSize = 192;
constexpr Index kMaxUnpaddedSetSize = kMaxWorkingSetSize - 2 * kWorkingSetAlignment;

// The cost of an SMO step is proportional to the size of the working set, and that of an outer
// iteration to the number of variables n. A size proportional to sqrt(n) balances the two. When
// kernel entries are expensive, and therefore cached, a smaller working set is used, which touches
// fewer rows. A small problem is a single working set, so its rows are computed only once. A shrunk
// one may be larger, since most of its rows are needed.
template <class T>
Index working_set_size(Index variables, bool is_shrunk, const KernelColumns<T>& columns) {
  if (columns.source().is_stored || variables <= (columns.is_cached() ? 300
                                                  : is_shrunk         ? 1000
                                                                      : 600))
    return variables;
  if (const Traits traits = columns.gram().traits(); traits.is_remote()) {
    // Choose the size at which the block and its SMO steps cost as much as the rest of a round: two
    // calls and a pass over all variables.
    const double size = std::sqrt((2 * traits.latency + variables * kGradientScanCycles) /
                                  (traits.cost + kSmoCyclesPerBlockEntry));
    return static_cast<Index>(std::clamp<double>(size, kMinRemoteSetSize, kMaxUnpaddedSetSize));
  }
  const double sqrt_n = std::sqrt(variables);
  if (const LinearFactor* factor = columns.source().factor) {
    // With a linear kernel, choose the size at which the working set's block and SMO steps cost as
    // much as the pass over all variables.
    const double size =
        sqrt_n * std::sqrt((factor->cost() + kGradientScanCycles) /
                           (columns.gram().traits().cost + kSmoCyclesPerBlockEntry));
    return round_up(static_cast<Index>(std::clamp(size, 96.0, 1200.0)), kPanelColumns);
  }
  const double size =
      columns.is_cached()
          ? std::max(2.5 * sqrt_n, 144.0)
          : std::min((computes_rows_lazily(columns.gram()) ? 10 : 7) * sqrt_n, 1200.0);
  return round_up(static_cast<Index>(size), kPanelColumns);
}

// A stripe has at least this many times the variables of a working set, so that it offers a choice.
// On twenty real problems, up to 12 stripes saved kernel entries, and more added overhead.
constexpr Index kMinStripeToSetRatio = 3, kMaxStripes = 12;

// Cached rows are shared at full length, and a remote back end pays for each call, so those have no
// stripes.
template <class T>
Index stripe_count(Index variables, Index set_size, const KernelColumns<T>& columns) {
  if (columns.is_cached() || columns.is_remote() || !columns.gram().traits().threaded) return 0;
  return std::min(kMaxStripes, variables / std::max<Index>(1, kMinStripeToSetRatio * set_size));
}

// SMO converges slowly when C is large. We detect that when one subproblem takes kSlowInnerSteps
// steps per variable of its working set, or all of them together take kSlowTotalSteps per variable
// of the problem. The second test is needed because working sets smaller than the kernel's rank are
// solved quickly but make little progress. From then on the working set holds all free variables,
// if there are at most kMaxFreeInWorkingSet, so that Newton's method can finish the problem.
constexpr Index kSlowInnerSteps = 4, kSlowTotalSteps = 16, kMaxFreeInWorkingSet = 1500;
// Newton's method gains many digits at once. So if convergence is slow and float32 could not reach
// the tolerance anyway, we switch to float64 at a gap of this many times the expected gradient
// error.
constexpr double kSwitchToF64ErrorRatio = 10;
// Rounding makes a singular matrix indefinite, and SMO can then stagnate at a gap of up to this
// many times the expected gradient error. Below that gap, float32 subproblems get a short step
// limit. If one reaches the limit and the gap has grown, float64 takes over.
constexpr double kStagnationErrorRatio = 200;
// The typical norm of a sample is the mean of the norms, capped at this multiple of their median.
constexpr double kMaxMeanToMedianNorm = 100;

// Returns enough steps to detect slow convergence and to pay for one run of Newton's method.
Index short_inner_step_limit(Index set_size) {
  return kSlowInnerSteps * set_size + set_size * set_size / 64;
}

// Returns a working set size that holds all free variables and some violators, or zero if there are
// too many free variables.
Index working_set_size_for_free(Index n_free) {
  if (n_free > kMaxFreeInWorkingSet) return 0;
  return std::min(round_up(7 * n_free / 5, kPanelColumns), kMaxUnpaddedSetSize);
}

}  // namespace

template <class T>
DecompositionSolver<T>::DecompositionSolver(const KernelData<T>& kernel_data, SolverState& state,
                                            const Variables& variables,
                                            const SparseCoefficients& initial_support)
    : kernel_data_(kernel_data), state_(state), subproblem_(kernel_data.diagonal.data()) {
  const auto& norms = kernel_data.factors.norms;
  // An uncapped mean would be dominated by one distant outlier. The error estimate would then stop
  // the solver while the other variables could still improve.
  std::vector<double> problem_norms = gather(norms, variables.samples);
  const auto median = problem_norms.begin() + problem_norms.size() / 2;
  std::nth_element(problem_norms.begin(), median, problem_norms.end());
  double mean = 0;
  for (double norm : problem_norms) mean += norm / std::ssize(problem_norms);
  if (!problem_norms.empty())
    typical_norm_ = *median > 0 ? std::min(mean, kMaxMeanToMedianNorm * *median) : mean;
  for (std::size_t k = 0; k < initial_support.samples.size(); ++k) {
    weighted_sq_norm_ += std::pow(initial_support.values[k] * norms[initial_support.samples[k]], 2);
  }
}

template <class T>
void DecompositionSolver<T>::run(Variables& variables, const KernelColumns<T>& columns,
                                 double tol) {
  tol_ = tol;
  iterate(variables, columns);
}

// Estimates the rounding error of a gradient entry. Its term a_j K_ij has an error of about machine
// epsilon times |a_j| norms[i] norms[j], and these errors add up like a random walk. This estimate
// only steers the solver; gradient_error.hpp has the worst-case bound.
template <class T>
double DecompositionSolver<T>::expected_gradient_error(double weighted_sq_norm) const {
  return std::numeric_limits<T>::epsilon() * typical_norm_ *
         std::sqrt(std::max(weighted_sq_norm, 0.0));
}

// Returns the KKT gap at which to stop. It is never below what rounding lets the solver resolve.
template <class T>
double DecompositionSolver<T>::target_gap(const GroupThresholds& thresholds) const {
  const double error = expected_gradient_error(weighted_sq_norm_);
  double max_threshold = 0;
  for (const auto [b_up, b_low] : thresholds.groups) {
    if (b_low > b_up) max_threshold = std::max({max_threshold, std::abs(b_up), std::abs(b_low)});
  }
  const double resolution = 4 * std::numeric_limits<double>::epsilon() * max_threshold;
  if constexpr (sizeof(T) == 8) return std::max({tol_, error / 8, resolution});
  const bool switch_early = state_.slow_convergence && 4 * error > tol_;
  return std::max({tol_ - error, (switch_early ? kSwitchToF64ErrorRatio : 1) * error, resolution});
}

template <class T>
void DecompositionSolver<T>::iterate(Variables& variables, const KernelColumns<T>& columns) {
  Index size = working_set_size(variables.size(), variables.size() < state_.n_variables, columns);
  WorkingSetSelector selector;
  Gradient<T> gradient(variables, columns, stripe_count(variables.size(), size, columns));
  for (Index iteration = 0; !stalled_ && gradient.is_finite() && !state_.is_out_of_steps();
       ++iteration) {
    checkpoint();
    const GroupThresholds thresholds =
        gradient.thresholds(state_.slow_convergence ? kMaxFreeInWorkingSet : 0);
    const double gap = thresholds.gap(), target = target_gap(thresholds);
    if (gap <= target && !gradient.is_striped()) break;
    if (gap <= target) {
      gradient.fetch();
      continue;
    }
    report_error(gap);
    const bool shrink_early = (state_.slow_convergence || iteration >= kLateIteration) &&
                              variables.size() <= kMaxWorkingSetSize;
    // Most small problems converge within a few steps per variable, in one or two iterations.
    const Index initial_steps =
        variables.size() <= size
            ? kInitialStepsPerVariable * state_.n_variables - state_.steps_taken
            : 0;
    if (initial_steps > 0 && variables.size() == state_.n_variables) {
      const std::vector<Index> all = first_indices(variables.size());
      const InnerStopping stopping{
          std::max(target * kInitialTargetFraction, kMinInnerGapFraction<T> * gap),
          std::min(initial_steps, state_.step_limit - state_.steps_taken), false};
      stalled_ = !apply(variables, gradient, gap, all,
                        subproblem_.solve(variables, thresholds, columns, all, stopping));
      continue;
    }
    const std::vector<Index> candidates = gradient.candidates(thresholds);
    if (state_.shrinking && iteration > 0 && variables.size() > kMinVariablesToShrink &&
        gradient.n_active(candidates) <
            (shrink_early ? kLateShrinkFraction : kShrinkFraction) * variables.size()) {
      // The estimate from one stripe only calls for a look at all variables.
      const bool is_estimate = gradient.is_striped();
      if (!gradient.fetch())
        solve_shrunk(variables, columns, candidates);
      else if (!is_estimate)
        solve_shrunk(variables, columns, active_variables(variables, thresholds));
      continue;
    }
    const Index size_for_free =
        state_.slow_convergence ? working_set_size_for_free(gradient.n_free(candidates)) : 0;
    size = std::max(size, size_for_free);
    const bool stops_sooner = variables.size() > kSmallSetRatio * size && !columns.is_remote();
    const double gap_fraction = stops_sooner ? kSmallSetInnerGapFraction : kInnerGapFraction;
    const bool holds_all_free = size_for_free > 0 || variables.size() <= size;
    const bool may_stagnate =
        sizeof(T) == 4 && gap < kStagnationErrorRatio * expected_gradient_error(weighted_sq_norm_);
    std::vector<Index> working_set;
    typename Subproblem<T>::Result result;
    Index max_steps = kMaxInnerSteps;
    gradient.overlap_with([&] {
      working_set = variables.size() <= size
                        ? first_indices(variables.size())
                        : selector.next(variables, thresholds, candidates, size, size_for_free > 0);
      if (may_stagnate) max_steps = short_inner_step_limit(std::ssize(working_set));
      result = subproblem_.solve(variables, thresholds, columns, working_set,
                                 {std::max(target / 2, gap_fraction * gap),
                                  std::min(max_steps, state_.step_limit - state_.steps_taken),
                                  state_.slow_convergence && holds_all_free});
    });
    stalled_ = !apply(variables, gradient, gap, working_set, result);
    stalled_ |= may_stagnate && result.steps >= max_steps && gradient.thresholds(0).gap() > gap;
    // One stripe's lack of progress says too little about the problem.
    if (stalled_ && gradient.is_striped()) {
      gradient.stop_striping();
      stalled_ = false;
    }
  }
  gradient.fetch();
  stalled_ |= !gradient.is_finite();
}

// Applies the solution of a subproblem, and updates the gradient. Returns false if no more progress
// is possible in this precision.
template <class T>
bool DecompositionSolver<T>::apply(Variables& variables, Gradient<T>& gradient, double gap,
                                   Indices working_set,
                                   const typename Subproblem<T>::Result& result) {
  double weighted_sq_norm = weighted_sq_norm_;
  for (std::size_t k = 0; k < working_set.size(); ++k) {
    const double norm = kernel_data_.factors.norms[variables.samples[working_set[k]]];
    weighted_sq_norm +=
        std::pow(result.a[k] * norm, 2) - std::pow(variables.a[working_set[k]] * norm, 2);
  }
  // In float32, reject a solution so large that its gradient error would exceed the current gap.
  if (sizeof(T) == 4 && !(expected_gradient_error(weighted_sq_norm) < gap)) return false;
  weighted_sq_norm_ = weighted_sq_norm;
  state_.steps_taken += result.steps;
  state_.slow_convergence |= result.steps > kSlowInnerSteps * std::ssize(working_set) ||
                             state_.steps_taken > kSlowTotalSteps * state_.n_variables;

  const bool is_whole = std::ssize(working_set) == variables.size();
  const std::vector<double> update =
      is_whole ? subproblem_.product(variables.a, result) : std::vector<double>();
  const SparseCoefficients changes = is_whole
                                         ? assign(variables, working_set, result.a)
                                         : gradient.update(working_set, result.a, result.gradient);
  total_update_l1_ += weighted_l1_norm<T>(changes, kernel_data_.factors.update_error);
  if (is_whole) variables.add_to_gradient(update);
  return !changes.samples.empty() && is_finite(update);
}

// Solves the problem on the active set alone, and then brings the gradients of the inactive
// variables up to date. The last step is LIBSVM's gradient reconstruction.
template <class T>
void DecompositionSolver<T>::solve_shrunk(Variables& variables, const KernelColumns<T>& columns,
                                          Indices active_set) {
  Variables shrunk = variables.subset(active_set);
  iterate(shrunk, columns.subset(active_set));
  const SparseCoefficients changes = assign(variables, active_set, shrunk.a);
  for (Index k = 0; k < shrunk.size(); ++k) variables.gradient[active_set[k]] = shrunk.gradient[k];
  const std::vector<Index> inactive = complement(active_set, variables.size());
  const std::vector<double> update = columns.product_at(inactive, changes);
  for (std::size_t k = 0; k < inactive.size(); ++k) variables.gradient[inactive[k]] += update[k];
  stalled_ |= !is_finite(update);
}

template class DecompositionSolver<float>;
template class DecompositionSolver<double>;

}  // namespace kc
