// A kernel of the table on rows that hold both coordinates and categories.
//
// A category stands for one coordinate for each of its levels, which is that level's weight in the
// rows of that level and zero in the others. Those coordinates are never formed. Two rows of
// different levels a and b gain |w_a| + |w_b| in the Manhattan metric, and w_a^2 + w_b^2 in the
// squared one. So a category costs about as much as one coordinate, however many levels it has.
#pragma once

#include "gram/formula.hpp"
#include "gram/gram.hpp"

namespace kc {

struct MixedRows {
  Index rows, features, categories;
  const double* coordinates;  // rows x features
  const Index* codes;         // rows x categories, which are positions in `level_weights`
  const double* level_weights;
};

// Codes are compared as float32 numbers, which are exact up to here.
constexpr Index kMaxLevels = 1 << 24;

// The formula must sum direct differences in the Manhattan or the squared metric. Both sides must
// have the same columns and level weights.
Operator mixed_operator(const Formula& formula, const MixedRows& left, const MixedRows& right);

// Returns F = sum_ij W_ij k(x_i, x_j) for a symmetric matrix W, and writes its gradient. Row i of
// `gradient` has the derivatives in the coordinates of x_i, and then in the weights of its levels,
// as if no other row shared them. The distances are computed in float32.
double mixed_gradient(const Formula& formula, const MixedRows& rows, const float* W,
                      double* gradient);

}  // namespace kc
