// The sparse engine: operators for the kernels of the kernel table on sparse rows, computed through
// an inverted index of the columns. The work for an entry grows with the number of features that
// its two samples share. Neither time nor memory grows with the total number of features.
#pragma once

#include "gram/formula.hpp"
#include "gram/gram.hpp"

namespace kc {

// A view of a matrix in compressed sparse row (CSR) form. It does not own the arrays. Within a row,
// the feature indices are strictly increasing.
struct SparseMatrix {
  const Index *starts, *features;
  const double* values;
  Index rows;
};

// A right side with its offset features (see sparse_offsets.hpp), which are found once for any
// number of left sides.
class SparseSide {
 public:
  // `overlap` is the mean number of features that two samples share. It sets the cost estimate.
  SparseSide(const Formula& formula, const SparseMatrix& right, double overlap);
  Operator against(const SparseMatrix& left) const;

 private:
  Formula formula_;
  SparseMatrix right_;
  double overlap_;
  std::vector<Index> offset_features_;
};

Operator sparse_operator(const Formula& formula, const SparseMatrix& left,
                         const SparseMatrix& right, double overlap);

// Whether the dense engine would be faster on sparse rows that have `overlap` features in common.
bool is_dense_faster(Index features, double overlap);

}  // namespace kc
