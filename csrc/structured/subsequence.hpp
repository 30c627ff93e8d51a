// The Gram operator of the gap-weighted subsequence kernel on strings. recursion.hpp has the
// formula.
#pragma once

#include <cstdint>

#include "gram/gram.hpp"

namespace kc {

// A view of strings of code points. String i is letters[starts[i] .. starts[i + 1]).
struct Texts {
  const std::uint32_t* letters;
  const Index* starts;
  // Each matched letter is multiplied by its string's weight, which keeps the sums in range.
  const double* weights;
  Index count;
};

// Returns the subsequence kernel divided by decay^(2 length), with the strings' weights applied.
Operator subsequence_operator(Index length, double decay, const Texts& left, const Texts& right);

}  // namespace kc
