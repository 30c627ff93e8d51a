// The derivatives of a kernel of the table, in its parameters and in its inputs.
//
// Such a kernel is k = f(u). Its argument u is the metric's sum times gamma, or times gamma^2 in a
// row with the metric SquaredDistance. Every derivative follows from the slopes of f, which the row
// states. One pass computes a tile's sums, turns them into values and slopes, and uses those while
// they are in the cache. Everything here is in float64, and the same on any number of threads.
#pragma once

#include "gram/gram.hpp"
#include "gram/kernel_table.hpp"

namespace kc {

// Returns the operator whose entries are dk/du, for a kernel of the table. It has no diagonal.
Operator argument_slopes(const Operator& op);

// One term, `scale` times a slope, of the derivative D_p in the parameter at position p.
struct SlopeTerm {
  Slope slope;
  Index position;
  double scale;
};

// The contractions of one panel, D_p[first:size, first:last], of symmetric matrices D_p.
struct Contraction {
  Index first, last, size;
  Index parameters, n_vectors;
  const double* weights;  // as large as the panel
  const double* vectors;  // size x n_vectors
  // Entry p gains the sum of weights_ij D_pij over the panel.
  double* sums;
  // size x parameters x n_vectors. It gains what the panel and its mirror image add to D_p vectors.
  double* products;
};

// Adds these terms of the slopes of `gram` to the contractions. If there is a `factor`, each slope
// is first multiplied by it entry by entry, as the chain rule demands. If there is a `panel`, it
// receives dk/du times that factor. Any Gram has Slope::value, but only a formula has the others.
// With a `panel`, it returns at least the greatest |dk/du| there, without the factor.
double contract(const Gram<double>& gram, const Gram<double>* factor,
                std::span<const SlopeTerm> terms, const Contraction& contraction, double* panel);

}  // namespace kc
