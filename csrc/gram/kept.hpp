// A right side that is packed once for many operators, as a model's support vectors are for its
// successive queries.
#pragma once

#include "gram/gram.hpp"

namespace kc {

template <class T>
struct PackedCache;

class KeptSide {
 public:
  explicit KeptSide(Index samples);

  // The same operator, which packs and bounds its whole right side only if no earlier one has. All
  // operators given here must have one formula, one right side and one target.
  Operator share_with(const Operator& op) const;

 private:
  std::shared_ptr<const PackedCache<double>> f64_;
  std::shared_ptr<const PackedCache<float>> f32_;
};

}  // namespace kc
