// The features of the mismatch kernel. The vector engines do the rest.
#pragma once

#include "runtime/index.hpp"

namespace kc {

// A word of k letters from 0 to base - 1 is numbered by reading it in that base, so base^k must fit
// in an Index. The letter -1 is outside the alphabet and matches nothing.
struct Mismatch {
  Index k, m, base;
};

// String i is letters[starts[i] .. starts[i + 1]). Its row counts, for each word of the alphabet,
// the string's words within m substitutions of it. The rows are compressed into `features`, which
// rise within a row, and `counts`; the result says where each starts.
//
// The rows are first written side by side, row i from room[i] on, so the arrays must hold
// room.back() values. Throws std::invalid_argument if a row does not end by room[i + 1].
std::vector<Index> mismatch_counts(const Mismatch& kernel, Indices letters, Indices starts,
                                   Indices row_offsets, Index* features, double* counts);

}  // namespace kc
