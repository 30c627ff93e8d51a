#include "smo/newton.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "gram/gram.hpp"
#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"
#include "smo/cholesky.hpp"

namespace kc {
namespace {

// Strictly between two ends: the bounds, or zero.
template <class T>
bool is_free_in_working_set(const WorkingSetProblem<T>& p, Index i) {
  return p.a[i] != 0 && p.a[i] != p.low[i] && p.a[i] != p.high[i];
}

// These costs need only be right to a factor of two.
template <class T>
Index cycles_to_smo_steps(const WorkingSetProblem<T>& p, double cycles) {
  return 1 + static_cast<Index>(cycles / (200 + 0.25 * p.count * sizeof(T)));
}

double cholesky_cycles(double size) { return size * size * (size / 36 + 2); }

// With K + ridge = U'U on the free variables, the problem in y = U (move) is to come nearest to a
// point. Each group's sum, and each variable that gets fixed, takes one direction away from y.
template <class T>
class ActiveSetNewton {
 public:
  explicit ActiveSetNewton(const WorkingSetProblem<T>& problem) : p_(problem) {
    for (Index i = 0; i < p_.count; ++i) {
      if (!is_free_in_working_set(p_, i)) continue;
      members_.push_back(i);
      rows_.push_back(p_.rows[i] ? p_.rows[i] : p_.make_row(p_.context, i));
      a_.push_back(p_.a[i]);
      low_.push_back(p_.a[i] > 0 ? 0 : p_.low[i]);
      high_.push_back(p_.a[i] < 0 ? 0 : p_.high[i]);
    }
    second_ = std::lower_bound(members_.begin(), members_.end(), p_.split) - members_.begin();
    moving_.assign(size(), 1);
  }

  Index descend(Index budget) {
    double cycles = cholesky_cycles(size());
    if (size() < 2 || !factor()) return std::min(budget, cycles_to_smo_steps(p_, cycles));
    std::vector<double> slopes(padded());
    for (Index k = 0; k < size(); ++k) {
      slopes[k] = p_.gradient[members_[k]] * p_.gradient_scale + std::copysign(p_.epsilon, a_[k]);
    }
    centre(slopes);
    for (double slope : slopes) rest_.push_back(-slope);
    cholesky_.forward(triangle(), rest_.data(), 0);
    for (const Range group : groups()) forbid(group);
    for (Index fixed; cycles_to_smo_steps(p_, cycles) < budget && (fixed = advance()) >= 0;) {
      checkpoint();
      forbid({fixed, fixed + 1});
      cycles += size() * (0.3 * size() + std::ssize(forbidden_) + 30);
    }
    commit(slopes);
    return std::min(budget, cycles_to_smo_steps(p_, cycles));
  }

 private:
  Index size() const { return std::ssize(members_); }
  Index padded() const { return round_up(size(), cholesky_.width); }
  Triangle triangle() const { return {factor_.data(), padded() / cholesky_.width}; }
  std::array<Range, 2> groups() const { return {{{0, second_}, {second_, size()}}}; }

  // The ridge outweighs the rows' rounding, so a singular matrix gives long moves along its valley.
  bool factor() {
    const double ridge =
        4 * std::numeric_limits<T>::epsilon() * (sizeof(T) == 4 ? std::sqrt(size()) : size() + 100);
    double least = 0;
    for (Index i : members_) least = std::max<double>(least, 1e-6 * p_.diagonal[i]);
    const Index width = cholesky_.width;
    factor_ = Buffer<double>(padded() * (padded() + width) / 2);
    double* to = factor_.data();
    for (Index first = 0; first < size(); first += width) {
      const Index used = std::min(width, size() - first);
      for (Index k = 0; k < first + width; ++k, to += width) {
        const Index known = k < size() ? used : 0;
        for (Index j = 0; j < known; ++j) to[j] = rows_[k][members_[first + j]];
        std::fill(to + known, to + width, 0.0);
        if (k >= first) to[k - first] += known ? ridge * std::max(to[k - first], least) : 1;
      }
    }
    return cholesky_.factor(triangle());
  }

  // From now on, the moves of these members add up to zero.
  void forbid(Range part) {
    if (part.size() == 0) return;
    std::vector<double> normal(padded());
    std::fill_n(&normal[part.begin], part.size(), 1.0);
    cholesky_.forward(triangle(), normal.data(), part.begin);
    for (const auto& earlier : forbidden_)
      cholesky_.project(earlier.data(), padded(), normal.data());
    const double length =
        std::sqrt(std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0));
    if (!(length > 0)) return;
    for (double& value : normal) value /= length;
    cholesky_.project(normal.data(), padded(), rest_.data());
    forbidden_.push_back(std::move(normal));
  }

  // Takes away each group's mean over the members that still move, and zeroes the others.
  void centre(std::vector<double>& values) const {
    for (const auto [begin, end] : groups()) {
      double sum = 0, count = 0;
      for (Index k = begin; k < end; ++k) sum += moving_[k] * values[k], count += moving_[k];
      const double mean = sum / std::max(count, 1.0);
      for (Index k = begin; k < end; ++k) values[k] = moving_[k] * (values[k] - mean);
    }
  }

  // Goes the rest of the way, or until a member meets an end. Returns that member, or -1.
  Index advance() {
    std::vector<double> move = rest_;
    cholesky_.backward(triangle(), move.data());
    centre(move);
    if (!is_finite(move)) return -1;
    double share = 1;
    Index blocker = -1;
    for (Index k = 0; k < size(); ++k) {
      const double reached = a_[k] + share * move[k];
      if ((reached >= low_[k]) & (reached <= high_[k])) continue;
      share = ((move[k] > 0 ? high_[k] : low_[k]) - a_[k]) / move[k], blocker = k;
    }
    for (Index k = 0; k < size(); ++k)
      a_[k] = std::min(std::max(a_[k] + share * move[k], low_[k]), high_[k]);
    if (blocker < 0) return -1;
    a_[blocker] = move[blocker] > 0 ? high_[blocker] : low_[blocker];
    moving_[blocker] = 0;
    for (double& value : rest_) value *= 1 - share;
    return blocker;
  }

  // Keeps the new coefficients if the rows themselves show that the objective has fallen.
  void commit(const std::vector<double>& slopes) {
    std::vector<T> moves(size());
    for (Index k = 0; k < size(); ++k) moves[k] = static_cast<T>(a_[k] - p_.a[members_[k]]);
    std::vector<double> product(p_.count);
    routines<SumRoutines<T>>().combine(rows_.data(), moves.data(), size(), p_.count,
                                       product.data());
    double gain = 0;
    for (Index k = 0; k < size(); ++k) gain -= moves[k] * (slopes[k] + product[members_[k]] / 2);
    if (!(gain > 0)) return;
    for (Index k = 0; k < size(); ++k) p_.a[members_[k]] = a_[k];
    for (Index i = 0; i < p_.count; ++i)
      p_.gradient[i] += static_cast<T>(product[i] / p_.gradient_scale);
  }

  const WorkingSetProblem<T>& p_;
  const CholeskyRoutines& cholesky_ = routines<CholeskyRoutines>();
  std::vector<Index> members_;
  std::vector<const T*> rows_;
  std::vector<double> a_, low_, high_, moving_;  // by member; the last is 1 or 0
  Index second_;                                 // the first member of the second group
  Buffer<double> factor_;
  std::vector<double> rest_;                    // U times the move that is still to make
  std::vector<std::vector<double>> forbidden_;  // orthonormal
};

}  // namespace

template <class T>
std::vector<char> free_variables(const WorkingSetProblem<T>& problem) {
  std::vector<char> flags(problem.count);
  for (Index i = 0; i < problem.count; ++i) flags[i] = is_free_in_working_set(problem, i);
  return flags;
}

template <class T>
Index newton_cost(const WorkingSetProblem<T>& problem, Index free) {
  return cycles_to_smo_steps(problem, cholesky_cycles(free));
}

template <class T>
Index descend_newton(const WorkingSetProblem<T>& problem, Index budget) {
  return ActiveSetNewton<T>(problem).descend(budget);
}

template std::vector<char> free_variables(const WorkingSetProblem<float>&);
template std::vector<char> free_variables(const WorkingSetProblem<double>&);
template Index newton_cost(const WorkingSetProblem<float>&, Index);
template Index newton_cost(const WorkingSetProblem<double>&, Index);
template Index descend_newton(const WorkingSetProblem<float>&, Index);
template Index descend_newton(const WorkingSetProblem<double>&, Index);

}  // namespace kc
