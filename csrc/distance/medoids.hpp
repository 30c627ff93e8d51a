// The steps of k-medoids clustering under the distance in feature space,
//
//     d(x, z)^2 = K(x, x) + K(z, z) - 2 K(x, z).
//
// Both sides of the Gram must be the same data. Distances are computed for a few candidates at a
// time, so the full matrix is never stored.
#pragma once

#include "gram/gram.hpp"

namespace kc {

// Returns the position in `samples` of the sample with the smallest sum of distances to all of
// them.
Index best_medoid(const Gram<double>& gram, Indices samples);

// Runs one pass of the swap search of FasterPAM (Schubert and Rousseeuw, 2021). Each sample in turn
// may replace the medoid whose replacement reduces the total distance most. `medoids` must hold at
// least two distinct samples below `count`, and is updated in place. Returns the number of swaps.
Index swap_medoids(const Gram<double>& gram, Index count, std::span<Index> medoids);

}  // namespace kc
