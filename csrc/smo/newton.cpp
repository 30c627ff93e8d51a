#include "smo/newton.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "gram/gram.hpp"
#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"
#include "smo/cholesky.hpp"

namespace kc {
namespace {

// Zero counts as a bound here, because epsilon |a| has a kink there.
template <class T>
bool is_free_in_working_set(const WorkingSetProblem<T>& problem, Index i) {
  return problem.a[i] != 0 && problem.a[i] != problem.low[i] && problem.a[i] != problem.high[i];
}

// These two cost models need to be right only to a factor of two.
template <class T>
Index cycles_to_smo_steps(const WorkingSetProblem<T>& problem, double cycles) {
  return 1 + static_cast<Index>(cycles / (200 + 0.25 * problem.count * sizeof(T)));
}

double cholesky_cycles(double size) { return size * size * (size / 36 + 2); }

// Let F be the free variables, s their slopes, and K_FF + ridge = U'U. The Newton step d solves
//
//     minimise d' U'U d / 2 + s'd   subject to c'd = 0 for each constraint c.
//
// The constraints are that each group keeps its sum, and that each variable which has reached a
// bound stays there. In the coordinates y = U d, the objective is |y + U'^-1 s|^2 / 2 plus a
// constant. So y is -U'^-1 s, projected onto the subspace orthogonal to all the normals U'^-1 c.
// Fixing one more variable adds one normal, which takes a triangular solve and a Gram-Schmidt step
// but no new factorisation.
template <class T>
class ActiveSetNewton {
 public:
  explicit ActiveSetNewton(const WorkingSetProblem<T>& problem) : problem_(problem) {
    for (Index i = 0; i < problem_.count; ++i) {
      if (!is_free_in_working_set(problem_, i)) continue;
      free_set_.push_back(i);
      rows_.push_back(problem_.rows[i] ? problem_.rows[i]
                                       : problem_.compute_row(problem_.context, i));
      a_.push_back(problem_.a[i]);
      low_.push_back(problem_.a[i] > 0 ? 0 : problem_.low[i]);
      high_.push_back(problem_.a[i] < 0 ? 0 : problem_.high[i]);
    }
    second_group_start_ =
        std::lower_bound(free_set_.begin(), free_set_.end(), problem_.split) - free_set_.begin();
    is_moving_.assign(size(), 1);
  }

  Index run(Index max_steps) {
    double cycles = cholesky_cycles(size());
    if (size() < 2 || !factor()) return std::min(max_steps, cycles_to_smo_steps(problem_, cycles));
    std::vector<double> slopes(padded_size());
    for (Index k = 0; k < size(); ++k) {
      slopes[k] = problem_.gradient[free_set_[k]] * problem_.gradient_scale +
                  std::copysign(problem_.epsilon, a_[k]);
    }
    subtract_group_means(slopes);
    for (double slope : slopes) remaining_step_.push_back(-slope);
    cholesky_.solve_forward(triangle(), remaining_step_.data(), 0);
    for (const Range group : groups()) add_sum_constraint(group);
    for (Index fixed; cycles_to_smo_steps(problem_, cycles) < max_steps &&
                      (fixed = step_to_first_bound()) >= 0;) {
      checkpoint();
      add_sum_constraint({fixed, fixed + 1});
      cycles += size() * (0.3 * size() + std::ssize(constraint_normals_) + 30);
    }
    accept_if_improved(slopes);
    return std::min(max_steps, cycles_to_smo_steps(problem_, cycles));
  }

 private:
  Index size() const { return std::ssize(free_set_); }
  Index padded_size() const { return round_up(size(), cholesky_.width); }
  PackedTriangle triangle() const { return {factor_.data(), padded_size() / cholesky_.width}; }
  std::array<Range, 2> groups() const {
    return {{{0, second_group_start_}, {second_group_start_, size()}}};
  }

  // Factorises K_FF + ridge, padded with the identity to whole panels. The ridge exceeds the
  // rounding error of the kernel rows, so that a singular matrix can be factorised and gives long
  // steps along its null space.
  bool factor() {
    const double ridge =
        4 * std::numeric_limits<T>::epsilon() * (sizeof(T) == 4 ? std::sqrt(size()) : size() + 100);
    double min_diagonal = 0;
    for (Index i : free_set_)
      min_diagonal = std::max<double>(min_diagonal, 1e-6 * problem_.diagonal[i]);
    const Index width = cholesky_.width;
    factor_ = Buffer<double>(padded_size() * (padded_size() + width) / 2);
    const Index panels = triangle().panels;
    parallel_ranges(panels, size() * width, 1, [&](Range task) {
      double* to = factor_.data() + width * width * task.begin * (task.begin + 1) / 2;
      for (Index first = task.begin * width; first < task.end * width; first += width) {
        const Index used = std::min(width, size() - first);
        for (Index k = 0; k < first + width; ++k, to += width) {
          const Index n_filled = k < size() ? used : 0;
          for (Index j = 0; j < n_filled; ++j) to[j] = rows_[k][free_set_[first + j]];
          std::fill(to + n_filled, to + width, 0.0);
          if (k >= first)
            to[k - first] += n_filled ? ridge * std::max(to[k - first], min_diagonal) : 1;
        }
      }
    });
    for (Index q = 0; q < panels; ++q) {
      if (!cholesky_.factor_block(triangle(), q, q)) return false;
      parallel_ranges(panels - q - 1, width * width * (q + 1) * width / 12.0, 1, [&](Range task) {
        for (Index p = task.begin; p < task.end; ++p)
          cholesky_.factor_block(triangle(), q, q + 1 + p);
      });
    }
    return true;
  }

  // Adds the constraint that the steps of the free variables in `part` sum to zero. A range of one
  // variable fixes that variable.
  void add_sum_constraint(Range part) {
    if (part.size() == 0) return;
    std::vector<double> normal(padded_size());
    std::fill_n(&normal[part.begin], part.size(), 1.0);
    cholesky_.solve_forward(triangle(), normal.data(), part.begin);
    for (const auto& earlier : constraint_normals_)
      cholesky_.project_out(earlier.data(), padded_size(), normal.data());
    const double length =
        std::sqrt(std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0));
    if (!(length > 0)) return;
    for (double& value : normal) value /= length;
    cholesky_.project_out(normal.data(), padded_size(), remaining_step_.data());
    constraint_normals_.push_back(std::move(normal));
  }

  // Subtracts each group's mean over the variables that still move, and sets the others to zero.
  void subtract_group_means(std::vector<double>& values) const {
    for (const auto [begin, end] : groups()) {
      double sum = 0, count = 0;
      for (Index k = begin; k < end; ++k) sum += is_moving_[k] * values[k], count += is_moving_[k];
      const double mean = sum / std::max(count, 1.0);
      for (Index k = begin; k < end; ++k) values[k] = is_moving_[k] * (values[k] - mean);
    }
  }

  // Takes the remaining Newton step, or the part of it up to the first bound. Returns the index in
  // the free set of the variable that blocked the step, or -1 if there was none.
  Index step_to_first_bound() {
    std::vector<double> direction = remaining_step_;
    cholesky_.solve_backward(triangle(), direction.data());
    subtract_group_means(direction);
    if (!is_finite(direction)) return -1;
    double step_length = 1;
    Index blocking = -1;
    for (Index k = 0; k < size(); ++k) {
      const double reached = a_[k] + step_length * direction[k];
      if ((reached >= low_[k]) & (reached <= high_[k])) continue;
      step_length = ((direction[k] > 0 ? high_[k] : low_[k]) - a_[k]) / direction[k], blocking = k;
    }
    for (Index k = 0; k < size(); ++k)
      a_[k] = std::min(std::max(a_[k] + step_length * direction[k], low_[k]), high_[k]);
    if (blocking < 0) return -1;
    a_[blocking] = direction[blocking] > 0 ? high_[blocking] : low_[blocking];
    is_moving_[blocking] = 0;
    for (double& value : remaining_step_) value *= 1 - step_length;
    return blocking;
  }

  // Accepts the new coefficients only if the objective has decreased when evaluated with the kernel
  // rows themselves, without the ridge.
  void accept_if_improved(const std::vector<double>& slopes) {
    std::vector<T> changes(size());
    for (Index k = 0; k < size(); ++k)
      changes[k] = static_cast<T>(a_[k] - problem_.a[free_set_[k]]);
    std::vector<double> product(problem_.count);
    routines<SumRoutines<T>>().add_weighted_rows(rows_.data(), changes.data(), size(),
                                                 problem_.count, product.data());
    double decrease = 0;
    for (Index k = 0; k < size(); ++k)
      decrease -= changes[k] * (slopes[k] + product[free_set_[k]] / 2);
    if (!(decrease > 0)) return;
    for (Index k = 0; k < size(); ++k) problem_.a[free_set_[k]] = a_[k];
    for (Index i = 0; i < problem_.count; ++i)
      problem_.gradient[i] += static_cast<T>(product[i] / problem_.gradient_scale);
  }

  const WorkingSetProblem<T>& problem_;
  const CholeskyRoutines& cholesky_ = routines<CholeskyRoutines>();
  std::vector<Index> free_set_;
  std::vector<const T*> rows_;
  // These are indexed like free_set_. is_moving_ is 1, or 0 once the variable has been fixed.
  std::vector<double> a_, low_, high_, is_moving_;
  Index second_group_start_;  // an index into free_set_
  Buffer<double> factor_;
  std::vector<double> remaining_step_;                   // y = U d for the step d that remains
  std::vector<std::vector<double>> constraint_normals_;  // orthonormal, in the coordinates y
};

}  // namespace

template <class T>
std::vector<char> free_variables(const WorkingSetProblem<T>& problem) {
  std::vector<char> flags(problem.count);
  for (Index i = 0; i < problem.count; ++i) flags[i] = is_free_in_working_set(problem, i);
  return flags;
}

template <class T>
Index newton_cost(const WorkingSetProblem<T>& problem, Index n_free) {
  return cycles_to_smo_steps(problem, cholesky_cycles(n_free));
}

template <class T>
Index run_newton(const WorkingSetProblem<T>& problem, Index max_steps) {
  return ActiveSetNewton<T>(problem).run(max_steps);
}

template std::vector<char> free_variables(const WorkingSetProblem<float>&);
template std::vector<char> free_variables(const WorkingSetProblem<double>&);
template Index newton_cost(const WorkingSetProblem<float>&, Index);
template Index newton_cost(const WorkingSetProblem<double>&, Index);
template Index run_newton(const WorkingSetProblem<float>&, Index);
template Index run_newton(const WorkingSetProblem<double>&, Index);

}  // namespace kc
