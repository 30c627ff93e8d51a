#pragma once

#include "gram/gram.hpp"

namespace kc {

// For each of `queries` left samples, the `count` right samples with the greatest K(i, j) -
// offsets[j]: the greatest first, and among equals the earliest. Blocks are reduced while they are
// in cache. `count` is between 1 and the number of offsets. Each query reports one unit of work
// done.
void nearest(const Gram<double>& gram, Index queries, std::span<const double> offsets, Index count,
             Index* positions, double* scores);

}  // namespace kc
