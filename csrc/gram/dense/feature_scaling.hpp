// How dense samples are shifted and scaled as they are packed. The right side alone decides.
#pragma once

#include "gram/dense/pack.hpp"
#include "gram/formula.hpp"

namespace kc {

// Calls use(values), with a pointer of the matrix's own type.
template <class Use>
void with_values(const DenseMatrix& data, Use use) {
  if (data.float32) return use(static_cast<const float*>(data.values));
  use(static_cast<const double*>(data.values));
}

// packed = (original - centre) scale, by feature, computed in double precision.
struct FeatureScaling {
  std::vector<double> centre, scales;
  // A tile's time over that of a full one. It is less where rows list their few non-zero values.
  double relative_cost = 1;
  // A metric is summed in runs of this many features, which is a multiple of 16.
  Index run_length = 0;

  bool skips_zeros() const { return relative_cost < 1; }
  // How often a term of the metric's sum can be rounded, counting its own product, where this many
  // terms are not zero.
  double roundings(Index nonzeros) const;
  // The same for each feature's term in a full row. Those late in a run are rounded less often.
  std::vector<double> roundings_by_feature() const;
  // Somewhat more than a usual row's mean.
  double typical_roundings() const;
};

// Moves as much of the formula into the packed data as is exact, or as the Gaussian can repair.
FeatureScaling choose_scaling(Formula& formula, const DenseMatrix& data);

}  // namespace kc
