#include "gram/indexed.hpp"

#include <algorithm>

#include "runtime/buffer.hpp"

namespace kc {
namespace {

class RoundedGram final : public Gram<float> {
 public:
  explicit RoundedGram(std::shared_ptr<const Gram<double>> f64) : f64_(std::move(f64)) {}

  Traits traits() const override { return f64_->traits(); }
  std::unique_ptr<Packed> pack_rows(Selection rows) const override { return f64_->pack_rows(rows); }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return f64_->pack_columns(columns);
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, float* out,
            Index stride) const override {
    const Buffer<double> block(r.size() * c.size());
    f64_->fill(rows, r, columns, c, block.data(), c.size());
    for (Index i = 0; i < r.size(); ++i)
      std::copy_n(&block[i * c.size()], c.size(), out + i * stride);
  }

  void diagonal(Selection samples, float* out) const override {
    std::vector<double> values(samples.size());
    f64_->diagonal(samples, values.data());
    std::copy(values.begin(), values.end(), out);
  }

  // The only error is that of rounding the float64 value once.
  EntryBounds bounds(Selection samples) const override {
    EntryBounds result = f64_->bounds(samples);
    for (EntryBound& bound : result) bound = rounded({bound.magnitude, 0}, 1);
    return result;
  }

 private:
  const std::shared_ptr<const Gram<double>> f64_;
};

}  // namespace

Operator with_rounded_f32(std::shared_ptr<const Gram<double>> f64) {
  return {f64, std::make_shared<RoundedGram>(f64)};
}

}  // namespace kc
