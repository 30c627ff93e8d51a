// Formulas on sparse rows, through an inverted index of the columns. The work for an entry grows
// with the features that its two samples share, and nothing grows with the number of features.
#pragma once

#include "gram/formula.hpp"
#include "gram/gram.hpp"

namespace kc {

// Compressed rows that someone else owns. Within a row, features rise strictly.
struct SparseMatrix {
  const Index *starts, *features;
  const double* values;
  Index rows;
};

// A right side that is surveyed once for any number of left sides.
class SparseSide {
 public:
  // `overlap` is how many features two samples share on average.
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

}  // namespace kc
