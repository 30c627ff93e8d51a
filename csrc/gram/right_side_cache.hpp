// Caches a packed right side across operators. A fitted model makes a new operator for each batch
// of queries, and this lets it pack its support vectors only once.
#pragma once

#include "gram/gram.hpp"

namespace kc {

template <class T>
struct PackedCache;

class RightSideCache {
 public:
  explicit RightSideCache(Index samples);

  // Returns an equivalent operator that takes the packed form and the error bounds of its whole
  // right side from this cache. All operators given here must have the same formula, right side and
  // SIMD target.
  Operator attach_to(const Operator& op) const;

 private:
  std::shared_ptr<const PackedCache<double>> f64_;
  std::shared_ptr<const PackedCache<float>> f32_;
};

}  // namespace kc
