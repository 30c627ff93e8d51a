// The metrics of the sparse engine, for scalars and for SIMD vectors. Everything here has internal
// linkage, so that *_target.cpp files may use it too.
//
// A metric is sum_k term(x_k, z_k). Define shared(x, z) = term(x, z) - term(x, 0) - term(0, z). The
// metric is then the sum of shared(x_k, z_k) over the features that both samples have, plus each
// sample's norm, sum_k term(x_k, 0). Since shared(x, 0) is exactly zero, adding it for a column
// that lacks the feature changes no bit.
#pragma once

#include "gram/formula.hpp"

namespace kc {
namespace {

struct SparseDotProduct {
  static auto term(auto x, auto z) { return x * z; }
  static auto shared(auto x, auto z) { return x * z; }
};
struct SparseSquaredDistance {
  static auto term(auto x, auto z) { return (x - z) * (x - z); }
  static auto shared(auto x, auto z) { return -2.0 * x * z; }
};
struct SparseManhattanDistance {
  static auto absolute(auto x) { return x > -x ? x : -x; }
  static auto term(auto x, auto z) { return absolute(x - z); }
  static auto shared(auto x, auto z) { return term(x, z) - (absolute(x) + absolute(z)); }
};
struct SparseChiSquaredDistance {
  static auto term(auto x, auto z) { return x == z ? x - z : (x - z) * ((x - z) / (x + z)); }
  static auto shared(auto x, auto z) { return term(x, z) - (x + z); }
};

template <class Use>
auto with_sparse_metric(Metric metric, Use use) {
  switch (metric) {
    case Metric::squared:
      return use(SparseSquaredDistance{});
    case Metric::manhattan:
      return use(SparseManhattanDistance{});
    case Metric::chi_squared:
      return use(SparseChiSquaredDistance{});
    default:
      return use(SparseDotProduct{});
  }
}

}  // namespace
}  // namespace kc
