#pragma once

#include "gram/dense_packing.hpp"

namespace kc {

// A formula on dense rows of either precision. The matrices must outlive the operator.
Operator dense_operator(Formula formula, const DenseMatrix& left, const DenseMatrix& right);

}  // namespace kc
