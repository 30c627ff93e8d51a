// Evaluates the kernel expansion of a fitted model, f(x) = sum_i coefficient(i, output) K(x, z_i).
// It keeps the prepared coefficients from one call to the next. The queries x are on an operator's
// left side, and the support vectors z_i are its whole right side.
#pragma once

#include "gram/apply.hpp"
#include "runtime/lazy.hpp"

namespace kc {

// Receives the sums of a range of queries, as sums[j * outputs + output], and may overwrite them.
// It may be called on any thread.
using QueryConsumer = std::function<void(Range queries, double* sums)>;

class Expansion {
 public:
  // The arrays that `coefficients` points to must outlive this object.
  explicit Expansion(const Coefficients& coefficients)
      : coefficients_(coefficients), samples_(first_indices(coefficients.rows())) {}

  const Coefficients& coefficients() const { return coefficients_; }
  Selection support() const { return {Side::right, samples_}; }

  // Computes the sums of the queries, and passes them to `consume`. A query's sums do not depend on
  // the other queries. They are not checked for overflow.
  template <class T>
  void evaluate_queries(const Gram<T>& gram, Indices queries, const QueryConsumer& consume) const;

 private:
  const Coefficients coefficients_;
  const std::vector<Index> samples_;
  std::tuple<Lazy<Terms<float>>, Lazy<Terms<double>>> terms_;
};

}  // namespace kc
