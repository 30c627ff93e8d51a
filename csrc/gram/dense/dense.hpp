#pragma once

#include "gram/dense/dense_packing.hpp"

namespace kc {

// A right side with its frame, which is found once for any number of left sides.
class DenseSide {
 public:
  DenseSide(const Formula& formula, const DenseMatrix& right);
  // `shows_float32` says whether a user may see single-precision values. Operators that agree in
  // that pack the right side alike.
  Operator against(const DenseMatrix& left, bool exposes_float32) const;

 private:
  Formula formula_;
  DenseMatrix right_;
  std::shared_ptr<const FeatureScaling> scaling_;
};

// A formula on dense rows of either precision. The matrices must outlive the operator.
Operator dense_operator(const Formula& formula, const DenseMatrix& left, const DenseMatrix& right);

}  // namespace kc
