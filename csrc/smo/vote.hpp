// One-versus-one voting. Decision values come in the lexical order of the pairs (i, j), i < j.
#pragma once

#include <vector>

#include "runtime/index.hpp"

namespace kc {

constexpr Index kUndecided = -1;

// Counts the votes of one query after another.
class VoteCounter {
 public:
  // `ranks` has each class's place in the order of voting. If null, that is their own order.
  VoteCounter(Index classes, const Index* ranks)
      : classes_(classes), ranks_(ranks), wins_(classes) {}

  // Pair (i, j) votes for i if its value is positive and for j if it is negative; at zero, for the
  // later of the two. The earliest class with the most votes wins.
  Index winner(const double* values) {
    return classes_ == 2 && ranks_ == nullptr ? values[0] <= 0 : count_votes(values);
  }

  // The same, where a value may be wrong by errors[pair] scale: kUndecided if that could matter.
  Index certain_winner(const double* values, const double* errors, double scale);

  // Each class's votes, plus its summed values squeezed into (-1/3, 1/3). As in scikit-learn, a
  // value of zero here votes for i.
  void one_versus_rest(const double* values, double* out);

 private:
  Index count_votes(const double* values);
  bool precedes(Index a, Index b) const { return ranks_ ? ranks_[a] < ranks_[b] : a < b; }
  Index most_voted() const;

  const Index classes_;
  const Index* const ranks_;
  std::vector<int> wins_;
};

}  // namespace kc
