#include "smo/stripes.hpp"

#include "runtime/pool.hpp"

namespace kc {
namespace {
// The stripes interleave, so that each has its share of every class. A run fills a cache line.
constexpr Index kStripeRun = 8;
}  // namespace

template <class T>
Stripes<T>::Stripes(Variables& variables, const KernelColumns<T>& columns, Index count)
    : variables_(variables) {
  stripes_.reserve(count);
  for (Index s = 0; s < count; ++s) {
    std::vector<Index> positions;
    for (Index run = s; run * kStripeRun < variables.size(); run += count) {
      const Range range = piece({0, variables.size()}, kStripeRun, run);
      for (Index i = range.begin; i < range.end; ++i) positions.push_back(i);
    }
    KernelColumns<T> part = columns.subset(positions);
    stripes_.push_back({std::move(positions), std::move(part)});
  }
}

template <class T>
void Stripes<T>::keep() {
  for (Stripe& stripe : stripes_) {
    stripe.gradient = gather(variables_.gradient, stripe.positions);
    stripe.a = variables_.a;
  }
}

template <class T>
void Stripes<T>::prepare_next() {
  catch_up(stripes_[(turn_ + 1) % count()], all_);
}

template <class T>
bool Stripes<T>::advance(Indices working_set) {
  turn_ = (turn_ + 1) % count();
  catch_up(stripes_[turn_], working_set);
  write_gradient(stripes_[turn_]);
  return is_finite(stripes_[turn_].gradient);
}

template <class T>
void Stripes<T>::fetch() {
  parallel_for(count(), [&](Index s) { catch_up(stripes_[s], all_); });
  for (const Stripe& stripe : stripes_) write_gradient(stripe);
}

template <class T>
void Stripes<T>::catch_up(Stripe& stripe, Indices positions) const {
  SparseCoefficients changes;
  const double* now = variables_.a.data();
  double* then = stripe.a.data();
  for (const Index i : positions) {
    if (now[i] == then[i]) [[likely]]
      continue;
    changes.samples.push_back(variables_.samples[i]);
    changes.values.push_back(now[i] - then[i]);
    then[i] = now[i];
  }
  const std::vector<double> update = stripe.columns.product(changes);
  for (std::size_t k = 0; k < update.size(); ++k) stripe.gradient[k] += update[k];
}

template <class T>
void Stripes<T>::write_gradient(const Stripe& stripe) {
  for (std::size_t k = 0; k < stripe.positions.size(); ++k)
    variables_.gradient[stripe.positions[k]] = stripe.gradient[k];
}

template class Stripes<float>;
template class Stripes<double>;

}  // namespace kc
