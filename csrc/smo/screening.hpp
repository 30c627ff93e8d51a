// Votes in single precision, where its worst-case error cannot change the winner.
#pragma once

#include "smo/prediction.hpp"

namespace kc {

// Writes the winners that are sure, and returns the queries that are left for double precision.
std::vector<Index> screen_in_f32(const Expansion& expansion, const Gram<float>& gram, Index queries,
                                 const Readout& readout);

}  // namespace kc
