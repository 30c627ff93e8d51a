#pragma once

#include <cstdint>

#include "gram/gram.hpp"

namespace kc {

// Strings of code points that someone else owns.
struct Texts {
  const std::uint32_t* letters;
  const Index* starts;
  const double*
      weights;  // each matched letter is multiplied by its string's, to keep sums in range
  Index count;
};

// The subsequence kernel over decay^(2 length), with the weights.
Operator subsequence_operator(Index length, double decay, const Texts& left, const Texts& right);

}  // namespace kc
