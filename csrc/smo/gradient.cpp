#include "smo/gradient.hpp"

#include <algorithm>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"
#include "smo/selection.hpp"

namespace kc {
namespace {

// Making the stripes costs about as much as a hundred kernel rows, which an easy problem would not
// repay. So they begin once this many variables have changed.
constexpr Index kChangesBeforeStripes = 400;

std::vector<Index> free_positions(const Variables& variables) {
  std::vector<Index> positions;
  for (Index i = 0; i < variables.size(); ++i) {
    if (variables.is_free(i)) positions.push_back(i);
  }
  return positions;
}

}  // namespace

// A problem that is no larger than a working set has nothing to save.
template <class T>
Gradient<T>::Gradient(Variables& variables, const KernelColumns<T>& columns, Index n_stripes)
    : variables_(variables),
      columns_(columns),
      keeper_(variables.size() > kMaxWorkingSetSize ? columns.source().gradient_keeper : nullptr),
      n_stripes_(n_stripes) {}

template <class T>
GroupThresholds Gradient<T>::thresholds(Index max_free) {
  if (keeper_ != nullptr) return survey(max_free);
  if (n_stripes_ > 1 && max_free > 0 && std::ssize(free_positions(variables_)) <= max_free)
    stop_striping();
  return is_striped_ ? variables_.thresholds(up_to_date_) : variables_.thresholds();
}

template <class T>
GroupThresholds Gradient<T>::survey(Index max_free) {
  if (!is_away_) throw_if_cancelled(keeper_->keep(keeper_->context, variables_));
  is_away_ = true;
  std::vector<Index> wanted = max_free > 0 ? free_positions(variables_) : std::vector<Index>();
  if (std::ssize(wanted) > max_free) wanted.clear();
  wanted.insert(wanted.end(), working_set_.begin(), working_set_.end());
  throw_if_cancelled(keeper_->survey(keeper_->context, wanted, kMaxWorkingSetSize, survey_));
  for (std::size_t k = 0; k < survey_.positions.size(); ++k)
    variables_.gradient.at(survey_.positions[k]) = survey_.gradient.at(k);
  return survey_.thresholds;
}

template <class T>
std::vector<Index> Gradient<T>::candidates(const GroupThresholds& thresholds) const {
  if (!is_away_ && !is_striped_) return active_variables(variables_, thresholds);
  return active_variables(variables_, thresholds, is_away_ ? survey_.positions : up_to_date_);
}

template <class T>
Index Gradient<T>::n_active(Indices candidates) const {
  if (!is_striped_) return is_away_ ? survey_.n_active : std::ssize(candidates);
  const Index outside_stripe = std::ssize(up_to_date_) - std::ssize(stripes_->current());
  return (std::ssize(candidates) - outside_stripe) * stripes_->count();
}

// Every free variable is in the active set.
template <class T>
Index Gradient<T>::n_free(Indices candidates) const {
  if (is_away_ || is_striped_) return std::ssize(free_positions(variables_));
  return std::ranges::count_if(candidates, [&](Index i) { return variables_.is_free(i); });
}

template <class T>
void Gradient<T>::overlap_with(const std::function<void()>& work) {
  if (!is_striped_) return work();
  parallel_for(2, [&](Index task) { task == 0 ? work() : stripes_->prepare_next(); });
}

template <class T>
SparseCoefficients Gradient<T>::update(Indices working_set, std::span<const double> a,
                                       std::span<const double> gradient) {
  if (n_stripes_ > 1 && !is_striped_ && n_changes_ >= kChangesBeforeStripes) {
    if (!stripes_) stripes_.emplace(variables_, columns_, n_stripes_);
    stripes_->keep();
    is_striped_ = true;
  }
  std::vector<Index> moved;
  for (std::size_t k = 0; is_away_ && k < working_set.size(); ++k) {
    if (variables_.a[working_set[k]] != a[k]) moved.push_back(working_set[k]);
  }
  SparseCoefficients changes = assign(variables_, working_set, a);
  n_changes_ += std::ssize(changes.samples);
  working_set_.assign(working_set.begin(), working_set.end());
  if (is_striped_) {
    for (std::size_t k = 0; k < working_set.size(); ++k)
      variables_.gradient[working_set[k]] = gradient[k];
    is_finite_ &= stripes_->advance(working_set);
    up_to_date_.clear();
    std::ranges::set_union(stripes_->current(), working_set, std::back_inserter(up_to_date_));
  } else if (!is_away_) {
    const std::vector<double> sums = columns_.product(changes);
    variables_.add_to_gradient(sums);
    is_finite_ &= kc::is_finite(sums);
  } else if (!moved.empty()) {
    throw_if_cancelled(keeper_->update(keeper_->context, sizeof(T) == 4, moved,
                                       variables_.subset(moved), changes.values.data()));
  }
  return changes;
}

template <class T>
bool Gradient<T>::fetch() {
  if (is_striped_) {
    is_striped_ = false;
    stripes_->fetch();
    is_finite_ &= kc::is_finite(variables_.gradient);
    return true;
  }
  if (!is_away_) return false;
  is_away_ = false;
  throw_if_cancelled(
      keeper_->fetch(keeper_->context, variables_.size(), variables_.gradient.data()));
  return true;
}

template class Gradient<float>;
template class Gradient<double>;

}  // namespace kc
