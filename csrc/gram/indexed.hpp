// Support for Grams that need no packing, because they read their samples in place by index, and
// for Grams that have no float32 arithmetic of their own.
#pragma once

#include "gram/gram.hpp"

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

class IndexedGram : public Gram<double> {
 public:
  std::unique_ptr<Packed> pack_rows(Selection rows) const override {
    return std::make_unique<PackedSelection>(rows);
  }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return pack_rows(columns);
  }
};

// Makes an operator from a float64 Gram alone. Its float32 Gram rounds the float64 values, and so
// is no faster.
Operator with_rounded_f32(std::shared_ptr<const Gram<double>> f64);

}  // namespace kc
