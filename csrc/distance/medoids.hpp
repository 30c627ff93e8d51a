// Medoids by distance in feature space, d(x, z)^2 = K(x, x) + K(z, z) - 2 K(x, z). Both sides of
// the Gram are the same data. Distances are computed for a few candidates at a time and not kept.
#pragma once

#include "gram/gram.hpp"

namespace kc {

// The position among `samples` of the one with the least sum of distances to them all.
Index best_medoid(const Gram<double>& gram, Indices samples);

// One pass of the swap search of FasterPAM (Schubert and Rousseeuw, 2021): each sample in turn may
// take the place of the medoid for which that lowers the total distance most. `medoids` are at
// least two distinct samples of the first `count`. Returns the number of swaps.
Index swap_medoids(const Gram<double>& gram, Index count, std::span<Index> medoids);

}  // namespace kc
