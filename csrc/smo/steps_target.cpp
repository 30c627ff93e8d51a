#include "smo/steps.hpp"

#include "simd/vector.hpp"

namespace kc {
namespace {

// Each step is lengthened by this factor, as in successive over-relaxation. On real problems that
// saved a fifth to a third of the steps. The first kUnrelaxedSteps steps are not lengthened, since
// they often finish a small problem.
constexpr double kOverRelaxation = 1.4;
constexpr Index kUnrelaxedSteps = 32;

// SMO with the second-order working set selection of Fan, Chen and Lin (2005), as in LIBSVM. With g
// the gradient plus the relevant subgradient, one step is:
//
//     i = argmin g_i over I_up, in the group with the larger KKT gap
//     j = argmax (g_j - g_i)^2 / eta_ij over the j in I_low of that group with g_j > g_i
//     t = (g_j - g_i) / eta_ij, clipped so that neither variable passes a bound or zero
//     a_i += t,  a_j -= t,  g += t (K_i - K_j)
//
// where eta_ij = K_ii + K_jj - 2 K_ij is the curvature along the step. The gradient update of one
// step is fused with the selection of i for the next.
template <class T>
class SmoSolver {
  using V = Vector<T>;
  // The subgradient in a direction that a bound blocks. It is finite because a position cannot be
  // embedded in the mantissa of an infinity.
  static constexpr T kBlockedSlope = sizeof(T) == 4 ? 1e30 : 1e300;
  static constexpr T kTiny = sizeof(T) == 4 ? 1e-30 : 1e-290;
  static constexpr T kRoundoff = sizeof(T) == 4 ? 6e-8 : 1e-16;
  static constexpr LaneBits<V> kPositionMask = kMaxWorkingSetSize - 1;

 public:
  explicit SmoSolver(const WorkingSetProblem<T>& problem)
      : problem_(problem),
        right_subgradient_(problem_.scratch),
        left_subgradient_(problem_.scratch + problem_.count),
        half_diagonal_(problem_.scratch + 2 * problem_.count) {
    for (Index i = 0; i < problem_.count; ++i) {
      update_subgradients(i);
      half_diagonal_[i] = problem_.diagonal[i] / 2;
    }
  }

  Index run(T tolerance, Index max_steps, Index steps_so_far) {
    const T *row_i = half_diagonal_, *row_j = half_diagonal_;
    T last_step = 0;
    for (Index steps = 0;; ++steps) {
      MaxViolation best = update_gradient_and_select_i(0, problem_.split, last_step, row_i, row_j);
      if (problem_.split < problem_.count) {
        const MaxViolation other =
            update_gradient_and_select_i(problem_.split, problem_.count, last_step, row_i, row_j);
        if (other.gap > best.gap) best = other;
      }
      const Index i = best.position;
      if (!(best.gap > tolerance) || steps == max_steps || i >= problem_.count) return steps;
      row_i = row(i);
      const T b_up = problem_.gradient[i] + right_subgradient_[i];
      // This plays the part of LIBSVM's tau where the curvature is zero or negative.
      const T min_curvature = kRoundoff * __builtin_fabs(problem_.diagonal[i]) + kTiny;
      const Index j = select_j(i, b_up, row_i, min_curvature);
      if (j >= problem_.count) return steps;
      const T violation = problem_.gradient[j] + left_subgradient_[j] - b_up;
      if (!(violation > 0)) return steps;
      row_j = row(j);
      const double curvature =
          (double(problem_.diagonal[i]) - row_i[j]) + (double(problem_.diagonal[j]) - row_i[j]);
      last_step = take_step(i, j,
                            (steps_so_far + steps < kUnrelaxedSteps ? 1 : kOverRelaxation) *
                                violation * problem_.gradient_scale /
                                (curvature > min_curvature ? curvature : min_curvature));
    }
  }

 private:
  struct MaxViolation {
    T gap;
    Index position;
  };

  const T* row(Index i) const {
    return problem_.rows[i] ? problem_.rows[i] : problem_.compute_row(problem_.context, i);
  }

  // Sets the one-sided derivatives of epsilon |a| and the box at a_i, in scaled units.
  void update_subgradients(Index i) {
    const double a = problem_.a[i];
    right_subgradient_[i] =
        a < problem_.high[i] ? (a < 0 ? -scaled_epsilon_ : scaled_epsilon_) : kBlockedSlope;
    left_subgradient_[i] =
        a > problem_.low[i] ? (a > 0 ? scaled_epsilon_ : -scaled_epsilon_) : -kBlockedSlope;
  }

  // Increases a_i and decreases a_j by `unclipped_step`, but not past a bound or zero. Returns the
  // step that was taken, divided by gradient_scale.
  T take_step(Index i, Index j, double unclipped_step) {
    const double bound_i = problem_.a[i] < 0 ? 0 : problem_.high[i],
                 bound_j = problem_.a[j] > 0 ? 0 : problem_.low[j];
    const double max_step_i = bound_i - problem_.a[i], max_step_j = problem_.a[j] - bound_j;
    const double step = scalar_min(unclipped_step, scalar_min(max_step_i, max_step_j));
    const double padded_step =
        // A step that nearly reaches a bound goes all the way, or rounding would leave the variable
        // barely free.
        step * (1 + 1e-13);
    problem_.a[i] = padded_step >= max_step_i ? bound_i : scalar_min(problem_.a[i] + step, bound_i);
    problem_.a[j] =
        padded_step >= max_step_j ? bound_j : -scalar_min(step - problem_.a[j], -bound_j);
    update_subgradients(i), update_subgradients(j);
    return static_cast<T>(step * inverse_scale_);
  }

  KC_INLINE static Bits<V> positions_from(Index first) {
    Bits<V> lanes{};
    KC_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = lane;
    return lanes + static_cast<LaneBits<V>>(first);
  }
  KC_INLINE static V embed_positions(V scores, Bits<V> positions) {
    return (V)(((Bits<V>)scores & ~kPositionMask) | positions);
  }
  KC_INLINE static Index position_of(T score) {
    return __builtin_bit_cast(LaneBits<V>, score) & kPositionMask;
  }

  // Applies the last step to the gradient of the group [begin, end). Returns the group's KKT gap
  // and the position i that attains b_up.
  KC_INLINE MaxViolation update_gradient_and_select_i(Index begin, Index end, T last_step,
                                                      const T* row_i, const T* row_j) const {
    T* const gradient = problem_.gradient;
    const T *const right_subgradient = right_subgradient_, *const left_subgradient =
                                                               left_subgradient_;
    V min_slopes = splat(kBlockedSlope), max_slopes = -min_slopes;
    Bits<V> positions = positions_from(begin);
    for (Index k = begin; k < end; k += kLanes<T>, positions += kLanes<T>) {
      const V g = fma(splat(last_step), load(row_i + k) - load(row_j + k), load(gradient + k));
      store(gradient + k, g);
      min_slopes = min(embed_positions(g + load(right_subgradient + k), positions), min_slopes);
      max_slopes = max(g + load(left_subgradient + k), max_slopes);
    }
    const T b_up = reduce_min(min_slopes);
    return {reduce_max(max_slopes) - b_up, position_of(b_up)};
  }

  // Returns the j in i's group that maximises (g_j - g_i)^2 / eta_ij among those with g_j > g_i.
  // The loop uses eta_ij / 2, which has the same maximiser and saves a multiplication.
  KC_INLINE Index select_j(Index i, T b_up, const T* row_i, T min_curvature) const {
    const Index begin = i < problem_.split ? 0 : problem_.split,
                end = i < problem_.split ? problem_.split : problem_.count;
    V best{};
    Bits<V> positions = positions_from(begin);
    for (Index k = begin; k < end; k += kLanes<T>, positions += kLanes<T>) {
      const V violation =
          max(load(problem_.gradient + k) + load(left_subgradient_ + k) - b_up, V{});
      const V curvature =
          max(load(half_diagonal_ + k) + half_diagonal_[i] - load(row_i + k), splat(min_curvature));
      best = max(embed_positions(approximate_divide(violation * violation, curvature), positions),
                 best);
    }
    return position_of(reduce_max(best));
  }

  const WorkingSetProblem<T> problem_;
  const double inverse_scale_ = 1 / problem_.gradient_scale;
  const T scaled_epsilon_ = static_cast<T>(problem_.epsilon * inverse_scale_);
  T *const right_subgradient_, *const left_subgradient_, *const half_diagonal_;
};

template <class T>
Index optimise(const WorkingSetProblem<T>& problem, double tolerance, Index max_steps,
               Index steps_so_far) {
  return SmoSolver<T>(problem).run(static_cast<T>(tolerance), max_steps, steps_so_far);
}

Thresholds find_thresholds(const double* gradient, const double* right_subgradient,
                           const double* left_subgradient, Index count) {
  Vector<double> min_slopes = splat(__builtin_inf()), max_slopes = -min_slopes;
  Index k = 0;
  for (; k + kLanes<double> <= count; k += kLanes<double>) {
    min_slopes = min(load(gradient + k) + load(right_subgradient + k), min_slopes);
    max_slopes = max(load(gradient + k) + load(left_subgradient + k), max_slopes);
  }
  double b_up = reduce_min(min_slopes), b_low = reduce_max(max_slopes);
  for (; k < count; ++k) {
    b_up = scalar_min(gradient[k] + right_subgradient[k], b_up);
    b_low = -scalar_min(-gradient[k] - left_subgradient[k], -b_low);
  }
  return {b_up, b_low};
}

}  // namespace

KC_DEFINE_ROUTINES(StepRoutines<float>, {optimise<float>})
KC_DEFINE_ROUTINES(StepRoutines<double>, {optimise<double>})
KC_DEFINE_ROUTINES(ScanRoutines, {find_thresholds})

}  // namespace kc
