// Support for Grams that need no packing, because they read their samples in place by index, and
// for Grams that have no float32 arithmetic of their own.
#pragma once

#include "gram/gram.hpp"
#include "runtime/buffer.hpp"

namespace kc {

// A packed form that holds only the samples' indices.
struct PackedSelection : Packed {
  Side side;
  std::vector<Index> samples;

  explicit PackedSelection(Selection from)
      : side(from.side), samples(from.samples.begin(), from.samples.end()) {}

  static Selection part(const Packed& packed, Range range) {
    const auto& self = static_cast<const PackedSelection&>(packed);
    return {self.side, slice(self.samples, range)};
  }
};

// Implements `Gram::fill` by one call of compute(left, right, values), which writes a block with a
// row for each sample of the left side.
template <class T, class Compute>
void fill_from_block(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
                     Index stride, Compute compute) {
  if (r.size() == 0 || c.size() == 0) return;
  const Selection row_selection = PackedSelection::part(rows, r),
                  column_selection = PackedSelection::part(columns, c);
  const bool rows_are_left = row_selection.side == Side::left;
  const Buffer<T> block(r.size() * c.size());
  compute((rows_are_left ? row_selection : column_selection).samples,
          (rows_are_left ? column_selection : row_selection).samples, block.data());
  const Index row_step = rows_are_left ? c.size() : 1, column_step = rows_are_left ? 1 : r.size();
  for (Index i = 0; i < r.size(); ++i) {
    for (Index j = 0; j < c.size(); ++j)
      out[i * stride + j] = block[i * row_step + j * column_step];
  }
}

class IndexedGram : public Gram<double> {
 public:
  std::unique_ptr<Packed> pack_rows(Selection rows) const override {
    return std::make_unique<PackedSelection>(rows);
  }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return pack_rows(columns);
  }

 protected:
  // The diagonal of a positive definite kernel bounds its entries.
  EntryBounds bounds_if_definite(Selection samples) const {
    std::vector<double> values(samples.size());
    diagonal(samples, values.data());
    EntryBounds found;
    for (double value : values) found.push_back({rounded({value, 0}, 1).magnitude, 0});
    return found;
  }
};

// Makes an operator from a float64 Gram alone. Its float32 Gram rounds the float64 values, and so
// is no faster.
Operator with_rounded_f32(std::shared_ptr<const Gram<double>> f64);

}  // namespace kc
