#include "smo/conjugate.hpp"

#include <algorithm>
#include <cmath>

#include "gram/sums.hpp"

namespace kc {
namespace {

// An SMO step takes as long as adding up this many rows.
constexpr Index kRowsPerStep = 8;

// The variables strictly between two ends: their bounds, or zero.
template <class T>
class Face {
 public:
  explicit Face(const SetProblem<T>& problem)
      : p_(problem), gradient_(p_.gradient, p_.gradient + p_.count) {
    for (Index i = 0; i < p_.count; ++i) {
      if (!is_inside(i)) continue;
      members_.push_back(i);
      rows_.push_back(p_.rows[i] ? p_.rows[i] : p_.make_row(p_.context, i));
    }
  }

  Index descend(double stop, Index budget) {
    std::vector<double> direction, residual, product(p_.count);
    double last_square = 0;
    Index spent = 0;
    while (spent + cost() <= budget) {
      find_residual(residual);
      const double square =
          std::inner_product(residual.begin(), residual.end(), residual.begin(), 0.0);
      if (std::none_of(residual.begin(), residual.end(),
                       [&](double r) { return std::abs(r) > stop / 4; }))
        break;
      spent += cost();
      const double carry = direction.empty() ? 0 : square / last_square;
      direction.resize(members_.size());
      for (Index k = 0; k < size(); ++k) direction[k] = residual[k] + carry * direction[k];
      centre(direction);
      last_square = square;

      const std::vector<T> weights(direction.begin(), direction.end());
      std::fill(product.begin(), product.end(), 0.0);
      routines<SumRoutines<T>>().combine(rows_.data(), weights.data(), size(), p_.count,
                                         product.data());
      double curvature = 0, slope = 0;
      for (Index k = 0; k < size(); ++k) {
        curvature += direction[k] * product[members_[k]];
        slope += direction[k] * residual[k];
      }
      if (!(slope > 0) || !std::isfinite(curvature)) break;
      const auto [step, blocker] =
          clipped(direction, curvature > 0 ? slope * p_.unit / curvature : INFINITY);
      if (!std::isfinite(step)) break;
      move(direction, step, blocker);
      for (Index i = 0; i < p_.count; ++i) gradient_[i] += step / p_.unit * product[i];
      if (drop_blocked()) direction.clear();
    }
    std::copy(gradient_.begin(), gradient_.end(), p_.gradient);
    return spent;
  }

 private:
  Index size() const { return std::ssize(members_); }
  Index cost() const { return 4 + size() / kRowsPerStep; }

  double end_of(Index i, bool rising) const {
    if (rising) return p_.a[i] < 0 ? 0 : p_.high[i];
    return p_.a[i] > 0 ? 0 : p_.low[i];
  }

  // Takes away each group's mean, so that a move keeps the group's sum.
  void centre(std::vector<double>& values) const {
    const auto second =
        values.begin() +
        (std::lower_bound(members_.begin(), members_.end(), p_.split) - members_.begin());
    for (const auto& [begin, end] :
         {std::pair(values.begin(), second), std::pair(second, values.end())}) {
      const double mean = std::accumulate(begin, end, 0.0) / std::max<Index>(end - begin, 1);
      for (auto value = begin; value != end; ++value) *value -= mean;
    }
  }

  void find_residual(std::vector<double>& residual) const {
    residual.clear();
    for (Index i : members_)
      residual.push_back(-gradient_[i] - std::copysign(p_.epsilon / p_.unit, p_.a[i]));
    centre(residual);
  }

  // The longest step up to `step` that passes no end, and the member that stops it, or -1.
  std::pair<double, Index> clipped(const std::vector<double>& direction, double step) const {
    Index blocker = -1;
    for (Index k = 0; k < size(); ++k) {
      const double room = std::abs(end_of(members_[k], direction[k] > 0) - p_.a[members_[k]]);
      if (direction[k] != 0 && room < step * std::abs(direction[k]))
        step = room / std::abs(direction[k]), blocker = k;
    }
    return {step, blocker};
  }

  void move(const std::vector<double>& direction, double step, Index blocker) {
    for (Index k = 0; k < size(); ++k) {
      const Index i = members_[k];
      const double moved =
          std::clamp(p_.a[i] + step * direction[k], end_of(i, false), end_of(i, true));
      p_.a[i] = k == blocker ? end_of(i, direction[k] > 0) : moved;
    }
  }

  bool drop_blocked() {
    const Index before = size();
    std::erase_if(members_, [&](Index i) { return !is_inside(i); });
    if (size() == before) return false;
    rows_.clear();
    for (Index i : members_) rows_.push_back(p_.rows[i]);
    return true;
  }

  bool is_inside(Index i) const {
    return p_.a[i] != 0 && p_.a[i] != p_.low[i] && p_.a[i] != p_.high[i];
  }

  const SetProblem<T>& p_;
  std::vector<double> gradient_;
  std::vector<Index> members_;
  std::vector<const T*> rows_;
};

}  // namespace

template <class T>
Index descend_conjugate(const SetProblem<T>& problem, double stop, Index budget) {
  return Face<T>(problem).descend(stop, budget);
}

template Index descend_conjugate(const SetProblem<float>&, double, Index);
template Index descend_conjugate(const SetProblem<double>&, double, Index);

}  // namespace kc
