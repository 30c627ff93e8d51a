// Prediction with a fitted model. The kernel sums sum_i a_i K(x, x_i) are turned into decision
// values, votes or probabilities block by block, while they are still in the processor's cache.
#pragma once

#include "gram/expansion.hpp"
#include "gram/linear/weights.hpp"
#include "smo/coupling.hpp"

namespace kc {

// What is returned for each query: its decision values, the class that wins the vote, a
// one-versus-rest score for each class, or a probability for each class.
enum class Answer { values, winner, one_versus_rest, probabilities };

// Says how to turn kernel sums into answers, and where to write them. A decision value is sign *
// (sum + intercept). For every answer but `values`, the outputs are the pairs of classes, in the
// order of vote.hpp.
struct Readout {
  Answer answer;
  Index outputs, classes;
  const double* intercepts;  // null if there are none
  double sign;
  const Index* ranks;  // the order that breaks ties; see VoteCounter
  Sigmoids sigmoids;
  // The output array. It has one Index per query for `winner`, and otherwise one row of doubles.
  void* out;

  // Turns the sums of `queries` queries into decision values, in place.
  void add_intercepts(Index queries, double* sums) const;
  // Checks the sums of these queries for overflow and writes their answers. `sums` is overwritten.
  void write(Range queries, double* sums) const;
};

// Predicts from the support vectors. The answers are always those that float64 would give. For a
// vote, float32 decides the queries whose winner its worst-case error (gram/sum_error.hpp) cannot
// change, which is nearly all of them.
void predict(const Expansion& expansion, const Operator& op, Index queries, const Readout& readout);

// These two predict from the primal weights of a model with a linear kernel.
void predict(const Weights& weights, const DenseMatrix& queries, const Readout& readout);
void predict(const Weights& weights, const CsrView& queries, const Readout& readout);

}  // namespace kc
