// Shapley values of the kernel between a query and each of many vectors.
//
// The players are groups of coordinates. A coalition's value is the kernel at the row that has the
// query's coordinates for the players in it, and a background row's for the others. A player on
// which the two rows agree changes nothing, and costs almost nothing.
#pragma once

#include "explain/loops.hpp"

namespace kc {

// For the kernel exp(-sum), which is a product over the players, writes the exact values to
// out[player * vectors + j], added up over the background rows. With the factors u_l at the query
// and v_l at a background row, player i has the value
//
//     (u_i - v_i) integral_0^1 prod_{l != i} (t u_l + (1 - t) v_l) dt.
//
// Gauss-Legendre quadrature gives that integral, by the first of the `rules` that is accurate.
void product_shapley(const Game& game, const QuadratureRules& rules, double* out);

// For any formula, lets the players join in the order of row p of `orders`, starting from
// background row p, and then in the reverse order. It writes the mean of each player's two changes
// in the function sum_j coefficients[k * vectors + j] k(., z_j) to
// out[(p * players + player) * outputs + k].
void permutation_changes(const Game& game, const Formula& formula, const Index* orders,
                         const double* coefficients, Index outputs, double* out);

}  // namespace kc
