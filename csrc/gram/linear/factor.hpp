// Products with the linear kernel's matrix through its factor X. Since K = X X', the product K v is
// X (X' v). That takes two passes over rows of X, in float64, and computes no entry of K.
#pragma once

#include "gram/linear/factor_rows.hpp"
#include "gram/sparse/sparse.hpp"

namespace kc {

class LinearFactor {
 public:
  explicit LinearFactor(const DenseMatrix& rows);
  explicit LinearFactor(const SparseMatrix& rows);
  LinearFactor(const LinearFactor&) = delete;

  // Returns the estimated cycles for a pass over one row.
  double cost() const { return cost_; }
  // Returns X' v, where v has these weights at these samples and is zero elsewhere.
  std::vector<double> transposed_product(Indices samples, const double* weights) const;
  // Writes out[j] = (X w)[samples[j]].
  void product(Indices samples, const std::vector<double>& w, double* out) const;

 private:
  void use_csr(Index rows);

  FactorRows rows_{};
  Index width_;
  double cost_;
  std::vector<Index> starts_{0};
  std::vector<int> features_;
  std::vector<double> values_;
};

}  // namespace kc
