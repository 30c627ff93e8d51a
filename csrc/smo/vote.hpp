// One-versus-one voting. Decision values are in the lexicographic order of the class pairs (i, j)
// with i < j, as in LIBSVM.
#pragma once

#include <vector>

#include "runtime/index.hpp"

namespace kc {

constexpr Index kUndecided = -1;

// Counts the votes of one query at a time, reusing its memory.
class VoteCounter {
 public:
  // `ranks` gives each class's position in the order that breaks ties. If it is null, that order is
  // the order of the class indices.
  VoteCounter(Index classes, const Index* ranks)
      : classes_(classes), ranks_(ranks), wins_(classes) {}

  // Returns the class with the most votes, or the earliest in rank of several. Pair (i, j) votes
  // for i if its value is positive, for j if it is negative, and for the later in rank if it is
  // zero.
  Index winner(const double* values) {
    return classes_ == 2 && ranks_ == nullptr ? values[0] <= 0 : count_votes(values);
  }

  // Like `winner`, but each value may be wrong by up to errors[pair] * scale. Returns kUndecided if
  // such errors could change the winner.
  Index certain_winner(const double* values, const double* errors, double scale);

  // Writes scikit-learn's one-versus-rest scores: each class's votes, plus the sum of its decision
  // values mapped into (-1/3, 1/3). As in scikit-learn, a value of zero here votes for i.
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
