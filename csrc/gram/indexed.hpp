// A base for Grams that read their samples where they lie, and their single-precision twins.
#pragma once

#include "gram/gram.hpp"

namespace kc {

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

// Pairs a Gram with a twin that rounds its values to single precision, and so is no faster.
Operator with_rounded_f32(std::shared_ptr<const Gram<double>> f64);

}  // namespace kc
