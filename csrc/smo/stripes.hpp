// A gradient that is updated one stripe of variables at a time, which lets the serial part of an
// outer iteration overlap with most of the gradient update.
//
// The stripes take turns. The working set is chosen from the stripe whose turn it is, and from the
// last working set, whose gradient the subproblem knows. While one thread solves that subproblem,
// the others bring the next stripe up to date. It then lacks only the subproblem's own changes.
//
// A stripe that waits several iterations gets one product with the net changes, so a variable that
// changes repeatedly costs one kernel row. The schedule does not depend on the number of threads.
#pragma once

#include "smo/columns.hpp"

namespace kc {

template <class T>
class Stripes {
 public:
  Stripes(Variables& variables, const KernelColumns<T>& columns, Index count);

  Index count() const { return std::ssize(stripes_); }
  // Returns the positions of the stripe whose turn it is, in increasing order.
  Indices current() const { return stripes_[turn_].positions; }

  // Takes over the gradient of the Variables, which must be up to date.
  void keep();
  // Brings the next stripe up to date. It only reads the Variables.
  void prepare_next();
  // Passes the turn on, and writes that stripe's gradient to the Variables. Only `working_set` may
  // have changed since `keep` or `prepare_next`. Returns whether the gradient is finite.
  bool advance(Indices working_set);
  // Writes the whole gradient to the Variables.
  void fetch();

 private:
  struct Stripe {
    std::vector<Index> positions;
    KernelColumns<T> columns;
    // The gradient at `positions`, and the values of all variables for which it holds.
    std::vector<double> gradient{}, a{};
  };

  // `positions` must include all variables that have changed since the stripe's last update.
  void catch_up(Stripe& stripe, Indices positions) const;
  void write_gradient(const Stripe& stripe);

  Variables& variables_;
  const std::vector<Index> all_ = first_indices(variables_.size());
  std::vector<Stripe> stripes_;
  Index turn_ = 0;
};

}  // namespace kc
