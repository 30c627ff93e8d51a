// The linear kernel's matrix is X X', so its product with a vector v is X (X' v): two passes over
// rows of X, in double precision, and no entry of the matrix.
#pragma once

#include "gram/linear/factor_rows.hpp"
#include "gram/sparse/sparse.hpp"

namespace kc {

class Factor {
 public:
  explicit Factor(const DenseMatrix& rows);
  explicit Factor(const SparseMatrix& rows);
  Factor(const Factor&) = delete;

  // Cycles to pass over one row.
  double cost() const { return cost_; }
  // X' v, where v has these weights at these samples and is zero elsewhere.
  std::vector<double> transposed_product(Indices samples, const double* weights) const;
  // out[j] = (X w)[samples[j]]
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
