// Finds the offset features of sparse data.
//
// The sparse engine computes a distance from the two samples' norms and their shared features. A
// feature with a large offset, such as a year beside TF-IDF weights, makes that sum suffer
// cancellation. Such features are left out of the sum, and their differences are added directly.
#pragma once

#include "gram/sparse/sparse.hpp"

namespace kc {

// The cycles to add one offset feature's difference to an entry.
constexpr double kOffsetDifferenceCost = 0.4;

// Calls visit(feature, x, z) for each feature that either row has, in increasing order, for as long
// as it returns true.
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

// Returns, in increasing order, the features for which a direct difference in every entry costs
// less than merging the rows of the entries that would cancel. This is estimated from a sample of
// pairs in `data`. It affects only the speed, because every entry is still tested for cancellation.
std::vector<Index> offset_features(const Formula& formula, const SparseMatrix& data);

}  // namespace kc
