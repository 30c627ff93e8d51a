// One-versus-one voting.
#pragma once

#include "gram/apply.hpp"

namespace kc {

// Pair (i, j), i < j, votes for i if its decision value is positive, and otherwise for j. The first
// class with the most votes wins. The coefficients' segments are the classes and their outputs the
// pairs, in lexical order; `support` is on the right side and the queries are on the left.
//
// The result is that of double precision. Single precision settles the queries whose winner its
// worst-case error (gram/sum_error.hpp) cannot change, which is nearly all.
void vote(const Operator& op, Indices support, Index queries, const Coefficients& coefficients,
          const double* intercepts, Index* winners);

}  // namespace kc
