// Packs dense samples into the row and panel layouts that the micro-kernel reads. TileSamples in
// tiles.hpp describes those layouts.
#pragma once

#include "gram/dense/feature_scaling.hpp"
#include "gram/dense/tiles.hpp"
#include "gram/gram.hpp"
#include "runtime/buffer.hpp"

namespace kc {

template <class T>
class DensePacked final : public Packed {
 public:
  // `width` is 1 to pack the samples as rows, and the panel width to pack them as columns.
  DensePacked(const DenseMatrix& data, Indices samples, const FeatureScaling& scaling,
              const TileKernel<T>& kernel, Index width, const PackRoutines<T>& pack);

  // `part` must begin at a multiple of the width.
  TileSamples<T> view(Range part) const {
    const bool has_sparse_rows = !nonzero_starts_.empty();
    return {values_.data() + part.begin / width_ * stride_,
            stride_,
            part.size(),
            half_norms_.data() + part.begin,
            originals_.data() + part.begin / width_,
            log_error_bounds_.empty() ? nullptr : log_error_bounds_.data() + part.begin,
            has_sparse_rows ? nonzeros_.data() : nullptr,
            has_sparse_rows ? &nonzero_starts_[part.begin] : nullptr};
  }

 private:
  void copy_far_originals(const DenseMatrix& data, Indices samples, T far_threshold);
  void compute_log_error_bounds(Index count, const TileKernel<T>& kernel);
  void build_sparse_rows(Index count, Index features);

  Index width_, stride_;
  Buffer<T> values_, half_norms_;
  Buffer<double> original_values_;
  std::vector<const double*> originals_;
  std::vector<T> log_error_bounds_;
  Buffer<Nonzero<T>> nonzeros_;
  std::vector<Index> nonzero_starts_;
};

}  // namespace kc
