#include "smo/steps.hpp"

#include "simd/vector.hpp"

namespace kc {
namespace {

// Going past a pair's own optimum, as in successive over-relaxation, saved a fifth to a third of
// the steps on real problems. The first steps are exact, since they often finish a small one.
constexpr double kOvershoot = 1.4;
constexpr Index kExactSteps = 32;

template <class T>
class Stepper {
  using V = Vector<T>;
  // Added to the slope of a variable that cannot move that way. Infinity has no bits to spare.
  static constexpr T kBlocked = sizeof(T) == 4 ? 1e30 : 1e300;
  static constexpr T kTiny = sizeof(T) == 4 ? 1e-30 : 1e-290;
  static constexpr T kRoundoff = sizeof(T) == 4 ? 6e-8 : 1e-16;
  static constexpr Bit<V> kPositionMask = kLargestSet - 1;

 public:
  explicit Stepper(const SetProblem<T>& problem)
      : p_(problem),
        rise_(p_.scratch),
        fall_(p_.scratch + p_.count),
        half_diagonal_(p_.scratch + 2 * p_.count) {
    for (Index i = 0; i < p_.count; ++i) {
      mark(i);
      half_diagonal_[i] = p_.diagonal[i] / 2;
    }
  }

  Index run(T stop, Index limit, Index earlier) {
    const T *row_i = half_diagonal_, *row_j = half_diagonal_;
    T change = 0;
    for (Index steps = 0;; ++steps) {
      Scan best = update(0, p_.split, change, row_i, row_j);
      if (p_.split < p_.count) {
        const Scan other = update(p_.split, p_.count, change, row_i, row_j);
        if (other.gap > best.gap) best = other;
      }
      const Index i = best.position;
      if (!(best.gap > stop) || steps == limit || i >= p_.count) return steps;
      row_i = row(i);
      const T low = p_.gradient[i] + rise_[i];
      const T least_curvature = kRoundoff * __builtin_fabs(p_.diagonal[i]) + kTiny;
      const Index j = partner(i, low, row_i, least_curvature);
      if (j >= p_.count) return steps;
      const T violation = p_.gradient[j] + fall_[j] - low;
      if (!(violation > 0)) return steps;
      row_j = row(j);
      const double curvature =
          (double(p_.diagonal[i]) - row_i[j]) + (double(p_.diagonal[j]) - row_i[j]);
      change = move(i, j,
                    (earlier + steps < kExactSteps ? 1 : kOvershoot) * violation * p_.unit /
                        (curvature > least_curvature ? curvature : least_curvature));
    }
  }

 private:
  struct Scan {
    T gap;
    Index position;
  };

  const T* row(Index i) const { return p_.rows[i] ? p_.rows[i] : p_.make_row(p_.context, i); }

  // The slope of epsilon |a| on either side of a_i.
  void mark(Index i) {
    const double a = p_.a[i];
    rise_[i] = a < p_.high[i] ? (a < 0 ? -kink_ : kink_) : kBlocked;
    fall_[i] = a > p_.low[i] ? (a > 0 ? kink_ : -kink_) : -kBlocked;
  }

  // Raises a_i and lowers a_j by `wanted`, but not past a bound or zero. Returns the step in units.
  T move(Index i, Index j, double wanted) {
    const double end_i = p_.a[i] < 0 ? 0 : p_.high[i], end_j = p_.a[j] > 0 ? 0 : p_.low[j];
    const double room_i = end_i - p_.a[i], room_j = p_.a[j] - end_j;
    const double step = lesser(wanted, lesser(room_i, room_j));
    const double reach = step * (1 + 1e-13);  // rounding must not leave a variable barely free
    p_.a[i] = reach >= room_i ? end_i : lesser(p_.a[i] + step, end_i);
    p_.a[j] = reach >= room_j ? end_j : -lesser(step - p_.a[j], -end_j);
    mark(i), mark(j);
    return static_cast<T>(step * per_unit_);
  }

  KC_INLINE static Bits<V> positions_from(Index first) {
    Bits<V> lanes{};
    KC_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = lane;
    return lanes + static_cast<Bit<V>>(first);
  }
  KC_INLINE static V tag(V scores, Bits<V> positions) {
    return (V)(((Bits<V>)scores & ~kPositionMask) | positions);
  }
  KC_INLINE static Index position_of(T score) {
    return __builtin_bit_cast(Bit<V>, score) & kPositionMask;
  }

  // Applies the last step to one group's gradient, and finds the variable that most wants to rise.
  KC_INLINE Scan update(Index begin, Index end, T change, const T* row_i, const T* row_j) const {
    T* const gradient = p_.gradient;
    const T *const rise = rise_, *const fall = fall_;
    V low = splat(kBlocked), top = -low;
    Bits<V> positions = positions_from(begin);
    for (Index k = begin; k < end; k += kLanes<T>, positions += kLanes<T>) {
      const V g = fma(splat(change), load(row_i + k) - load(row_j + k), load(gradient + k));
      store(gradient + k, g);
      low = min(tag(g + load(rise + k), positions), low);
      top = max(g + load(fall + k), top);
    }
    const T lowest = least(low);
    return {greatest(top) - lowest, position_of(lowest)};
  }

  // The j of i's group with the greatest (g_j - g_i)^2 / (K_ii + K_jj - 2 K_ij), for g_j > g_i.
  KC_INLINE Index partner(Index i, T low, const T* row_i, T least_curvature) const {
    const Index begin = i < p_.split ? 0 : p_.split, end = i < p_.split ? p_.split : p_.count;
    V best{};
    Bits<V> positions = positions_from(begin);
    for (Index k = begin; k < end; k += kLanes<T>, positions += kLanes<T>) {
      const V violation = max(load(p_.gradient + k) + load(fall_ + k) - low, V{});
      const V curvature = max(load(half_diagonal_ + k) + half_diagonal_[i] - load(row_i + k),
                              splat(least_curvature));
      best = max(tag(rough_quotient(violation * violation, curvature), positions), best);
    }
    return position_of(greatest(best));
  }

  const SetProblem<T> p_;
  const double per_unit_ = 1 / p_.unit;
  const T kink_ = static_cast<T>(p_.epsilon * per_unit_);
  T *const rise_, *const fall_, *const half_diagonal_;
};

template <class T>
Index optimise(const SetProblem<T>& problem, double stop, Index limit, Index earlier) {
  return Stepper<T>(problem).run(static_cast<T>(stop), limit, earlier);
}

Extremes extremes(const double* gradient, const double* rise, const double* fall, Index count) {
  Vector<double> lows = splat(__builtin_inf()), tops = -lows;
  Index k = 0;
  for (; k + kLanes<double> <= count; k += kLanes<double>) {
    lows = min(load(gradient + k) + load(rise + k), lows);
    tops = max(load(gradient + k) + load(fall + k), tops);
  }
  double low = least(lows), top = greatest(tops);
  for (; k < count; ++k) {
    low = lesser(gradient[k] + rise[k], low);
    top = -lesser(-gradient[k] - fall[k], -top);
  }
  return {low, top};
}

}  // namespace

KC_DEFINE_ROUTINES(StepRoutines<float>, {optimise<float>})
KC_DEFINE_ROUTINES(StepRoutines<double>, {optimise<double>})
KC_DEFINE_ROUTINES(ScanRoutines, {extremes})

}  // namespace kc
