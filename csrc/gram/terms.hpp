// Coefficients, as a caller gives them and as the sums read them.
#pragma once

#include <vector>

#include "gram/sums.hpp"

namespace kc {

// Vectors of coefficients over the rows, in the layout of a one-versus-one model: the rows form
// segments, and within a segment each line of coefficients adds to one output. Plain vectors are
// the case of one segment.
struct Coefficients {
  const double* values;  // lines x rows
  Index n_vectors;
  Indices segment_starts;  // one more than there are segments
  Indices targets;         // segments x lines: the output that the line adds to
  Index outputs;

  Index rows() const { return segment_starts.back(); }
  bool is_one_vector() const { return outputs == 1 && n_vectors == 1; }
};

// The non-zero coefficients, sorted by block of rows and then by output. A lone line keeps its
// zeros, so that its weights also serve Gram::accumulate. If it has one output, the bits are the
// same either way.
template <class T>
struct Terms {
  Terms(const Coefficients& from, Index block_rows);

  Index block_rows, outputs;
  // For a lone line, the rows that add to each output, whatever their blocks. Else empty.
  std::vector<TermRun> output_ranges;
  std::vector<Index> block_starts{0};  // into runs
  std::vector<TermRun> runs;
  std::vector<int> rows;  // within the block
  std::vector<T> weights;

  Index blocks() const { return std::ssize(block_starts) - 1; }
  std::span<const TermRun> runs_of(Index block) const {
    return {runs.data() + block_starts[block], runs.data() + block_starts[block + 1]};
  }

 private:
  void add_run(Index output, const double* values, Range rows_in_block);
};

}  // namespace kc
