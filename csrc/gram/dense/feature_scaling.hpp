// Chooses how dense samples are shifted and scaled as they are packed, and how their features are
// summed. The choice depends only on the right side.
#pragma once

#include "gram/dense/pack.hpp"
#include "gram/formula.hpp"

namespace kc {

// Calls use(values), where `values` is a float or a double pointer, according to the matrix's type.
template <class Use>
void with_values(const DenseMatrix& data, Use use) {
  if (data.float32) return use(static_cast<const float*>(data.values));
  use(static_cast<const double*>(data.values));
}

// For each feature, packed = (original - centre) * scale, computed in float64.
struct FeatureScaling {
  std::vector<double> centre, scales;
  // A tile's time relative to that of a dense tile. It is below 1 if rows skip their zeros.
  double relative_cost = 1;
  // A metric is summed in runs of this many features (see pack.hpp). It is a multiple of 16.
  Index run_length = 0;

  bool skips_zeros() const { return relative_cost < 1; }
  // Returns the most roundings that a term of the metric's sum can go through, counting that of its
  // own product, when this many terms are not zero.
  double roundings(Index nonzeros) const;
  // Returns the same for each feature's term in a row without zeros. A term late in its run is
  // rounded less often.
  std::vector<double> roundings_by_feature() const;
  // Returns somewhat more than the mean number of roundings in a typical row.
  double typical_roundings() const;
};

// Folds the formula's gamma into the scaling, and changes `formula` to match. It folds only what is
// exact, or what the Gaussian can correct by recomputing an entry from the original values.
FeatureScaling choose_scaling(Formula& formula, const DenseMatrix& data);

}  // namespace kc
