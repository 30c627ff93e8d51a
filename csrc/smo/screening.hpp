// Screening: a first pass of prediction in float32, which decides every query whose winning class
// cannot be changed by the worst-case rounding error.
#pragma once

#include "smo/prediction.hpp"

namespace kc {

// Writes the winners that are certain, and returns the queries that must be computed in float64.
std::vector<Index> screen_in_f32(const Expansion& expansion, const Gram<float>& gram, Index queries,
                                 const Readout& readout);

}  // namespace kc
