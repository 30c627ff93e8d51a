// Brute-force search for the nearest neighbours in a kernel's feature space.
#pragma once

#include "gram/gram.hpp"

namespace kc {

// For each of the first `queries` samples i of the left side, finds the `count` samples j of the
// right side with the highest score K(i, j) - offsets[j]. With offsets[j] = K(j, j) / 2, these are
// the nearest in feature space. Results are sorted by decreasing score, and ties by increasing j.
//
// `count` must be between 1 and the number of offsets. Each block of the Gram matrix is reduced
// while it is in cache, and each query reports one unit of progress.
void nearest(const Gram<double>& gram, Index queries, std::span<const double> offsets, Index count,
             Index* positions, double* scores);

}  // namespace kc
