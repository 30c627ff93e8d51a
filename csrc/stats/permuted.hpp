// Inner products of symmetric matrices, of which one has its rows and columns permuted.
#pragma once

#include "runtime/index.hpp"

namespace kc {

// This many matrices lie interleaved, so that one look-up fetches an entry of each.
constexpr Index kStackedMatrices = 4;

// K and L are size x size x kStackedMatrices. For each of `count` permutations p, writes
// sum_ij K[i, j, a] L[p(i), p(j), b] to out, which is count x kStackedMatrices x kStackedMatrices.
void permuted_products(const float* K, const float* L, Index size, const Index* permutations,
                       Index count, double* out);

}  // namespace kc
