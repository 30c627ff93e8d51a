#include "stats/permuted.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

typedef float Stacked __attribute__((vector_size(kStackedMatrices * sizeof(float))));

// Adds the entries of row i below the diagonal twice, and its diagonal entry once.
void add_permuted_row(const float* k, const float* l, const Index* p, Index i, double* out) {
  Stacked sums[kStackedMatrices] = {}, entry;
  for (Index j = 0; j <= i; ++j) {
    std::memcpy(&entry, l + p[j] * kStackedMatrices, sizeof entry);
    if (j == i) entry *= 0.5f;
    for (Index a = 0; a < kStackedMatrices; ++a) sums[a] += k[j * kStackedMatrices + a] * entry;
  }
  for (Index a = 0; a < kStackedMatrices; ++a) {
    for (Index b = 0; b < kStackedMatrices; ++b) *out++ += 2.0 * sums[a][b];
  }
}

}  // namespace

void permuted_products(const float* K, const float* L, Index size, const Index* permutations,
                       Index count, double* out) {
  constexpr Index kOutputs = kStackedMatrices * kStackedMatrices, kGroup = 8;
  const Index stride = size * kStackedMatrices;
  std::fill_n(out, count * kOutputs, 0.0);
  parallel_ranges(count, 1.0 * size * size, kGroup, [&](Range task) {
    // The permutations of a group share each row of L while it is in the cache. Its entries are
    // read out of order, and those of K in order.
    std::vector<Index> inverses(kGroup * size);
    for (Index g = 0; g < ceil_div(task.size(), kGroup); ++g) {
      const Range group = piece(task, kGroup, g);
      const Index* first = permutations + group.begin * size;
      for (Index at = 0; at < group.size() * size; ++at)
        inverses[at - at % size + first[at]] = at % size;
      checkpoint();
      for (Index row = 0; row < size; ++row) {
        for (Index p = 0; p < group.size(); ++p) {
          const Index i = inverses[p * size + row];
          add_permuted_row(K + i * stride, L + row * stride, first + p * size, i,
                           out + (group.begin + p) * kOutputs);
        }
      }
    }
  });
}

}  // namespace kc
