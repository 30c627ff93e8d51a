// From a model's sums to its answers, while the sums are in cache.
#pragma once

#include "gram/expansion.hpp"
#include "gram/linear/weights.hpp"
#include "smo/coupling.hpp"

namespace kc {

// What a query gets: a value for each output; the winner of the vote; or a number for each class.
enum class Answer { values, winner, one_versus_rest, probabilities };

// The decision values are sign (sum + intercept). For all answers but `values`, the outputs are the
// pairs of classes, as in vote.hpp.
struct Readout {
  Answer answer;
  Index outputs, classes;
  const double* intercepts;  // null for none
  double sign;
  const Index* ranks;  // for Ballot
  Sigmoids sigmoids;
  void* out;  // an Index for each query if the answer is the winner; else a line of doubles

  // Turns the sums of this many queries into their decision values.
  void add_intercepts(Index queries, double* sums) const;
  // Checks the sums of these queries, writes their answers, and spoils the sums.
  void write(Range queries, double* sums) const;
};

// The answers are those of double precision. In a vote, single precision settles the queries whose
// winner its worst-case error (gram/sum_error.hpp) cannot change, which is nearly all.
void predict(const Expansion& expansion, const Operator& op, Index queries, const Readout& readout);

void predict(const Weights& weights, const DenseMatrix& queries, const Readout& readout);
void predict(const Weights& weights, const CompressedRows& queries, const Readout& readout);

}  // namespace kc
