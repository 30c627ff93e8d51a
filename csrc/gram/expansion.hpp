// The sums of a fitted model, f(x) = sum_i coefficient(i, output) K(x, z_i), call after call. The
// queries x are on an operator's left side, and the z_i are its whole right side.
#pragma once

#include "gram/apply.hpp"
#include "runtime/lazy.hpp"

namespace kc {

// Receives sums[j outputs + output] for a range of the queries, on any thread. It may change them.
using QueryConsumer = std::function<void(Range queries, double* sums)>;

class Expansion {
 public:
  // The coefficients' memory must outlive it.
  explicit Expansion(const Coefficients& coefficients)
      : coefficients_(coefficients), samples_(first_indices(coefficients.rows())) {}

  const Coefficients& coefficients() const { return coefficients_; }
  Selection support() const { return {Side::right, samples_}; }

  // A query's sums do not depend on the other queries. They are not checked for overflow.
  template <class T>
  void for_queries(const Gram<T>& gram, Indices queries, const QueryConsumer& consume) const;

 private:
  const Coefficients coefficients_;
  const std::vector<Index> samples_;
  std::tuple<Lazy<Terms<float>>, Lazy<Terms<double>>> terms_;
};

}  // namespace kc
