// The coefficients of a product with a Gram matrix: the layout in which a caller gives them, and
// the list of terms that the product reads.
#pragma once

#include <vector>

#include "gram/sums.hpp"

namespace kc {

// Coefficient vectors over the rows, in the layout of LIBSVM's sv_coef for a one-versus-one model.
// The rows form segments (the classes), and within a segment each coefficient vector adds to one
// output (a pair of classes). Ordinary vectors are the case of a single segment.
struct Coefficients {
  const double* values;  // n_vectors x rows
  Index n_vectors;
  Indices segment_starts;  // the first row of each segment, and then the number of rows
  Indices targets;         // segments x n_vectors: the output that the vector adds to
  Index outputs;

  Index rows() const { return segment_starts.back(); }
  bool is_one_vector() const { return outputs == 1 && n_vectors == 1; }
};

// The non-zero coefficients, grouped by block of rows and then by output. If there is only one
// coefficient vector, its zeros are kept, so that `weights` can also be passed to Gram::accumulate.
// If that vector also has only one output, both ways of summing give bit-identical results.
template <class T>
struct Terms {
  Terms(const Coefficients& from, Index block_rows);

  Index block_rows, outputs;
  // For a single coefficient vector, the range of rows that adds to each output, regardless of
  // blocks. It is empty if there are several vectors.
  std::vector<TermRun> output_ranges;
  std::vector<Index> block_starts{0};  // each block's first position in `runs`
  std::vector<TermRun> runs;
  std::vector<int> rows;  // each term's row, counted from the start of its block
  std::vector<T> weights;

  Index blocks() const { return std::ssize(block_starts) - 1; }
  std::span<const TermRun> runs_of(Index block) const {
    return {runs.data() + block_starts[block], runs.data() + block_starts[block + 1]};
  }

 private:
  void add_run(Index output, const double* values, Range rows_in_block);
};

}  // namespace kc
