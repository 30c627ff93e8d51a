// A Gram matrix times vectors. Each block is reduced while it is in cache; none is kept.
#pragma once

#include <functional>

#include "gram/gram.hpp"

namespace kc {

// Vectors of coefficients over the rows, in the layout of a one-versus-one model: the rows form
// segments, and within a segment each line of coefficients adds to one output. Plain vectors are
// the case of one segment.
struct Coefficients {
  const double* values;  // lines x rows
  Index lines;
  Indices segment_starts;  // one more than there are segments
  Indices targets;         // segments x lines: the output that the line adds to
  Index outputs;
};

// Receives sums[output columns.size() + j] for a range of the columns, on any thread.
using SumsConsumer = std::function<void(Range columns, const double* sums)>;

// Finds sum_i coefficient(i, output) K(row i, column j). A column's sums do not depend on the other
// columns. They are not checked for overflow.
template <class T>
void for_sums(const Gram<T>& gram, Selection rows, Selection columns,
              const Coefficients& coefficients, const SumsConsumer& consume);

// The same sums, checked, as out[j outputs + output].
template <class T>
void apply(const Gram<T>& gram, Selection rows, Selection columns, const Coefficients& coefficients,
           double* out);

// out = K vectors, both count x samples, where the two sides are the same data and the Gram is
// symmetric. Each entry is computed once and used twice.
template <class T>
void apply_symmetric(const Gram<T>& gram, Indices samples, const double* vectors, Index count,
                     double* out);

}  // namespace kc
