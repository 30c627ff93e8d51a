#include "smo/vote.hpp"

#include <algorithm>
#include <cmath>

namespace kc {
namespace {

// Counts the pairs that each class wins, where first_wins(i, j, pair) says whether i beats j. The
// inner loop has no branch, so that the compiler vectorises it.
template <class FirstWins>
void count_pairwise_wins(Index classes, int* __restrict wins, FirstWins first_wins) {
  std::fill_n(wins, classes, 0);
  for (Index i = 0, pair = 0; i < classes; pair += classes - ++i) {
    int wins_of_i = 0;
    for (Index j = i + 1; j < classes; ++j) {
      const int won = static_cast<int>(first_wins(i, j, pair + (j - i - 1)) ? 1.0 : 0.0);
      wins_of_i += won;
      wins[j] += 1 - won;
    }
    wins[i] += wins_of_i;
  }
}

}  // namespace

Index VoteCounter::most_voted() const {
  Index best = 0;
  for (Index c = 1; c < classes_; ++c) {
    if (wins_[c] > wins_[best] || (wins_[c] == wins_[best] && precedes(c, best))) best = c;
  }
  return best;
}

Index VoteCounter::count_votes(const double* values) {
  if (ranks_ == nullptr) {
    count_pairwise_wins(classes_, wins_.data(),
                        [=](Index, Index, Index pair) { return values[pair] > 0; });
  } else {
    count_pairwise_wins(classes_, wins_.data(), [&](Index i, Index j, Index pair) {
      return values[pair] > 0 || (values[pair] == 0 && precedes(j, i));
    });
  }
  return most_voted();
}

// The class that leads on the given values is certain to win if it stays ahead in the worst case:
// it loses all of its uncertain pairs, while a rival wins all of its own.
Index VoteCounter::certain_winner(const double* values, const double* errors, double scale) {
  const Index best = winner(values);
  if (classes_ == 2) return std::abs(values[0]) > errors[0] * scale ? best : kUndecided;
  // Counts the pairs that `label` certainly wins (outcome = 1) or certainly loses (outcome = -1).
  const auto count_certain = [&](Index label, double outcome) {
    Index count = 0;
    for (Index other = 0; other < classes_; ++other) {
      if (other == label) continue;
      const Index i = std::min(label, other), j = std::max(label, other);
      const Index pair = i * (2 * classes_ - i - 1) / 2 + (j - i - 1);
      count += (label == i ? outcome : -outcome) * values[pair] > errors[pair] * scale;
    }
    return count;
  };
  const Index min_votes = count_certain(best, 1);
  if (min_votes == classes_ - 1) return best;
  for (Index rival = 0; rival < classes_; ++rival) {
    if (rival == best) continue;
    const Index max_votes = classes_ - 1 - count_certain(rival, -1);
    if (max_votes + precedes(rival, best) > min_votes) return kUndecided;
  }
  return best;
}

void VoteCounter::one_versus_rest(const double* values, double* out) {
  count_pairwise_wins(classes_, wins_.data(),
                      [=](Index, Index, Index pair) { return values[pair] >= 0; });
  std::fill_n(out, classes_, 0.0);
  for (Index i = 0; i < classes_; ++i) {
    double margin = out[i];
    for (Index j = i + 1; j < classes_; ++j, ++values) margin += *values, out[j] -= *values;
    out[i] = wins_[i] + margin / (3 * (std::abs(margin) + 1));
  }
}

}  // namespace kc
