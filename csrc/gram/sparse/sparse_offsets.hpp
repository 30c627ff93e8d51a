// The sparse engine finds a distance from the two samples' distances from zero and their shared
// features. A feature with a large offset, such as a year beside TF-IDF weights, makes that sum
// cancel. Such features are better taken out of it, and their differences added directly.
#pragma once

#include "gram/sparse/sparse.hpp"

namespace kc {

// Cycles to add one offset feature's difference to an entry.
constexpr double kOffsetDifferenceCost = 0.4;

// Calls visit(feature, x, z) for each feature that either row has, in rising order, for as long as
// it returns true.
template <class Visit>
void merge_rows(const SparseMatrix& a, Index i, const SparseMatrix& b, Index j, Visit visit) {
  const Index a_end = a.starts[i + 1], b_end = b.starts[j + 1];
  for (Index p = a.starts[i], q = b.starts[j]; p < a_end || q < b_end;) {
    const bool in_a = p < a_end && (q == b_end || a.features[p] <= b.features[q]);
    const bool in_b = q < b_end && (p == a_end || b.features[q] <= a.features[p]);
    const Index feature = in_a ? a.features[p] : b.features[q];
    if (!visit(feature, in_a ? a.values[p++] : 0.0, in_b ? b.values[q++] : 0.0)) return;
  }
}

// The features, in rising order, for which direct differences in every entry cost less than
// merging the rows of the entries that would cancel. It is estimated from some pairs of `data`, and
// only speed rests on it: every entry is still checked.
std::vector<Index> offset_features(const Formula& formula, const SparseMatrix& data);

}  // namespace kc
