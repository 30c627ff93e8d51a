// The Gram operator of the gapped k-mer kernel, which also serves the mismatch kernel. It sums a
// weight, which depends on their number of mismatches, over the pairs of words of two sequences.
#pragma once

#include <cstdint>

#include "gram/gram.hpp"

namespace kc {

// A view of sequences of the letters 0 to n_letters, of which the last matches nothing. In DNA, 0
// to 3 stand for A, C, G and T. Sequence i is bases[starts[i] .. starts[i + 1]).
struct Sequences {
  const std::uint8_t* bases;
  const Index* starts;
  Index count;
};

struct GappedKmer {
  Index length;           // of a word, at most kMaxWordLength
  const double* weights;  // for 0, 1, ... mismatches
  Index n_weights;        // at most `length` + 1
  bool reverse_complement;
  Index n_letters = 4;
  bool is_definite = false;
};

Operator gapped_kmer_operator(const GappedKmer& kernel, const Sequences& left,
                              const Sequences& right);

}  // namespace kc
