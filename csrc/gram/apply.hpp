// A Gram matrix times vectors. Each block is reduced while it is in cache; none is kept.
#pragma once

#include <functional>

#include "gram/gram.hpp"
#include "gram/terms.hpp"

namespace kc {

// Receives sums[output columns.size() + j] for a range of the columns, on any thread.
using SumsConsumer = std::function<void(Range columns, const double* sums)>;

// Finds sum_i coefficient(i, output) K(row i, column j). A column's sums do not depend on the other
// columns. They are not checked for overflow. The terms' blocks are those of the Gram's traits.
template <class T>
void for_sums(const Gram<T>& gram, Selection rows, Selection columns, const Terms<T>& terms,
              const SumsConsumer& consume);

// The same sums, checked, as out[j outputs + output].
template <class T>
void apply(const Gram<T>& gram, Selection rows, Selection columns, const Coefficients& coefficients,
           double* out);

// out = K vectors, both count x samples, where the two sides are the same data and the Gram is
// symmetric. Each entry is computed once and used twice.
template <class T>
void apply_symmetric(const Gram<T>& gram, Indices samples, const double* vectors, Index count,
                     double* out);

// The share of the entries among so many samples that `apply_symmetric` computes, at most.
double symmetric_share(const Traits& traits, Index samples);

}  // namespace kc
