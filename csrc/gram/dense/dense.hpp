// The dense engine: operators for the kernels of the kernel table on dense rows. It is organised
// like a BLAS matrix product, with packed operands (dense_packing.hpp) and a micro-kernel
// (tiles.hpp).
#pragma once

#include "gram/dense/dense_packing.hpp"

namespace kc {

// A right side with its feature scaling, which is computed once for any number of left sides.
class DenseSide {
 public:
  DenseSide(const Formula& formula, const DenseMatrix& right);
  // Returns the operator between `left` and this side. `exposes_float32` says whether a user may
  // see its float32 values, which must then be more accurate. Operators with the same value of it
  // pack the right side identically.
  Operator against(const DenseMatrix& left, bool exposes_float32) const;

 private:
  Formula formula_;
  DenseMatrix right_;
  std::shared_ptr<const FeatureScaling> scaling_;
};

// Returns the operator of a formula on dense rows of either precision. The matrices must outlive
// it.
Operator dense_operator(const Formula& formula, const DenseMatrix& left, const DenseMatrix& right);

}  // namespace kc
