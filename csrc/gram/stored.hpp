// A Gram that reads a symmetric matrix, computed earlier, from memory.
#pragma once

#include "gram/indexed.hpp"

namespace kc {

class StoredGram final : public IndexedGram {
 public:
  // `source` describes the Gram that computed the matrix. The matrix has size x size entries,
  // equals its transpose, and must outlive this object.
  StoredGram(const Traits& source, const double* matrix, Index size)
      : source_(source), matrix_(matrix), size_(size) {}

  Traits traits() const override;
  void fill(const Packed& rows, Range r, const Packed& columns, Range c, double* out,
            Index stride) const override;
  void diagonal(Selection samples, double* out) const override;

  // Computes the same product as `apply_symmetric`, but reads the lower triangle in place.
  void multiply(Indices samples, const double* vectors, Index count, double* out) const;

 private:
  void add_band(Range band, const double* vectors, Index count, Index stride, double* sums) const;

  const Traits source_;
  const double* const matrix_;
  const Index size_;
};

inline Operator stored_operator(const Operator& source, const double* matrix, Index size) {
  return with_rounded_f32(std::make_shared<StoredGram>(source.f64->traits(), matrix, size));
}

}  // namespace kc
