// Copies dense samples into the layouts that the tiles read.
#pragma once

#include "gram/gram.hpp"
#include "gram/pack.hpp"
#include "gram/tiles.hpp"
#include "runtime/buffer.hpp"

namespace kc {

// Calls use(values), with a pointer of the matrix's own type.
template <class Use>
void with_values(const DenseMatrix& data, Use use) {
  if (data.single) return use(static_cast<const float*>(data.values));
  use(static_cast<const double*>(data.values));
}

// packed = (original - centre) scale, by feature, computed in double precision.
struct Frame {
  std::vector<double> centre, scales;
};

template <class T>
class DensePacked final : public Packed {
 public:
  // `width` is 1 for rows and the panel width for columns.
  DensePacked(const DenseMatrix& data, Indices samples, const Frame& frame, T far, Index width,
              const PackRoutines<T>& pack);

  // `part` begins at a multiple of the width.
  TileSamples<T> view(Range part) const {
    return {values_.data() + part.begin / width_ * stride_, stride_, part.size(),
            half_norms_.data() + part.begin, originals_.data() + part.begin / width_};
  }

 private:
  void keep_far_originals(const DenseMatrix& data, Indices samples, T far);

  Index width_, stride_;
  Buffer<T> values_, half_norms_;
  Buffer<double> original_values_;
  std::vector<const double*> originals_;
};

}  // namespace kc
