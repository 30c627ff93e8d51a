#include "gram/expression/algebra.hpp"

#include <algorithm>

#include "gram/expression/elementwise.hpp"
#include "gram/kernel_table.hpp"
#include "runtime/buffer.hpp"

namespace kc {
namespace {

template <class T>
using OperandGram = std::shared_ptr<const Gram<T>>;
// The cycles that one element-wise pass takes for each entry.
template <class T>
constexpr double kElementwisePassCost = sizeof(T) / 32.0;

// Combines the entries of two operands, element by element.
template <class T>
class BinaryGram : public Gram<T> {
 public:
  BinaryGram(OperandGram<T> first, OperandGram<T> second)
      : first_(std::move(first)), second_(std::move(second)) {}

  Traits traits() const override {
    const Traits a = first_->traits(), b = second_->traits();
    return {.cost = a.cost + b.cost + kElementwisePassCost<T>,
            .block_rows = std::max(a.block_rows, b.block_rows),
            .block_columns = std::max(a.block_columns, b.block_columns),
            .threaded = a.threaded && b.threaded,
            .symmetric = a.symmetric && b.symmetric,
            .caches_columns = a.caches_columns && b.caches_columns};
  }
  std::unique_ptr<Packed> pack_rows(Selection rows) const override {
    return std::make_unique<PackedPair>(first_->pack_rows(rows), second_->pack_rows(rows));
  }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return std::make_unique<PackedPair>(first_->pack_columns(columns),
                                        second_->pack_columns(columns));
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override {
    const Buffer<T> other(r.size() * c.size());
    first_->fill(*pair(rows).first, r, *pair(columns).first, c, out, stride);
    second_->fill(*pair(rows).second, r, *pair(columns).second, c, other.data(), c.size());
    combine({out, r.size(), c.size(), stride}, other.data());
  }

  void diagonal(Selection samples, T* out) const override {
    std::vector<T> other(samples.size());
    first_->diagonal(samples, out);
    second_->diagonal(samples, other.data());
    combine({out, 1, samples.size(), 0}, other.data());
  }

  EntryBounds bounds(Selection samples) const override {
    EntryBounds result = first_->bounds(samples);
    const EntryBounds other = second_->bounds(samples);
    for (Index i = 0; i < samples.size(); ++i) result[i] = combined_bound(result[i], other[i]);
    return result;
  }

 protected:
  struct PackedPair : Packed {
    std::unique_ptr<Packed> first, second;
    PackedPair(std::unique_ptr<Packed> a, std::unique_ptr<Packed> b)
        : first(std::move(a)), second(std::move(b)) {}
  };
  static const PackedPair& pair(const Packed& packed) {
    return static_cast<const PackedPair&>(packed);
  }

  virtual void combine(BlockView<T> block, const T* other) const = 0;
  virtual EntryBound combined_bound(EntryBound first, EntryBound second) const = 0;

  const ElementwiseRoutines<T>& elementwise_ = routines<ElementwiseRoutines<T>>();
  const OperandGram<T> first_, second_;
};

template <class T>
class SumGram final : public BinaryGram<T> {
 public:
  SumGram(OperandGram<T> first, OperandGram<T> second, double a, double b)
      : BinaryGram<T>(first, second), a_(a), b_(b) {}

  // Each operand computes its own product, so that it can use its fused micro-kernel.
  void accumulate(const Packed& rows, Range r, const Packed& columns, Range c, const T* weights,
                  double* out) const override {
    std::vector<double> sums(2 * c.size());
    this->first_->accumulate(*this->pair(rows).first, r, *this->pair(columns).first, c, weights,
                             sums.data());
    this->second_->accumulate(*this->pair(rows).second, r, *this->pair(columns).second, c, weights,
                              sums.data() + c.size());
    for (Index j = 0; j < c.size(); ++j) out[j] += a_ * sums[j] + b_ * sums[c.size() + j];
  }

 private:
  void combine(BlockView<T> block, const T* other) const override {
    this->elementwise_.add(block, a_, b_, other);
  }
  EntryBound combined_bound(EntryBound first, EntryBound second) const override {
    return weighted_sum(a_, first, b_, second);
  }

  const double a_, b_;
};

template <class T>
class ProductGram final : public BinaryGram<T> {
 public:
  using BinaryGram<T>::BinaryGram;

 private:
  void combine(BlockView<T> block, const T* other) const override {
    this->elementwise_.multiply(block, other);
  }
  EntryBound combined_bound(EntryBound first, EntryBound second) const override {
    return product(first, second);
  }
};

// Transforms each entry of one operand. The transformation may use a value for each of the entry's
// two samples.
template <class T>
class UnaryGram : public Gram<T> {
 public:
  UnaryGram(OperandGram<T> inner, PerSampleValues sample_values)
      : inner_(std::move(inner)), sample_values_(sample_values) {}

  Traits traits() const override {
    Traits result = inner_->traits();
    result.cost += 2 * kElementwisePassCost<T>;
    result.bitwise_symmetric = false;
    return result;
  }
  std::unique_ptr<Packed> pack_rows(Selection rows) const override {
    return std::make_unique<PackedWithValues>(inner_->pack_rows(rows), gather_values(rows));
  }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return std::make_unique<PackedWithValues>(inner_->pack_columns(columns),
                                              gather_values(columns));
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override {
    const auto &packed_rows = static_cast<const PackedWithValues&>(rows),
               &packed_columns = static_cast<const PackedWithValues&>(columns);
    inner_->fill(*packed_rows.inner, r, *packed_columns.inner, c, out, stride);
    transform({out, r.size(), c.size(), stride}, packed_rows.sample_values.data() + r.begin,
              packed_columns.sample_values.data() + c.begin);
  }

  void diagonal(Selection samples, T* out) const override {
    const std::vector<T> sample_values = gather_values(samples);
    inner_->diagonal(samples, out);
    for (Index i = 0; i < samples.size(); ++i)
      transform({out + i, 1, 1, 0}, &sample_values[i], &sample_values[i]);
  }

  EntryBounds bounds(Selection samples) const override {
    EntryBounds result = inner_->bounds(samples);
    const double* sample_values = values_of_side(samples.side);
    for (Index i = 0; i < samples.size(); ++i) {
      result[i] =
          transformed_bound(result[i], sample_values ? sample_values[samples.samples[i]] : 0);
    }
    return result;
  }

 protected:
  virtual void transform(BlockView<T> block, const T* row_values, const T* column_values) const = 0;
  virtual EntryBound transformed_bound(EntryBound inner, double sample_value) const = 0;

  const OperandGram<T> inner_;
  const ElementwiseRoutines<T>& elementwise_ = routines<ElementwiseRoutines<T>>();

 private:
  struct PackedWithValues : Packed {
    std::unique_ptr<Packed> inner;
    std::vector<T> sample_values;
    PackedWithValues(std::unique_ptr<Packed> packed, std::vector<T> values)
        : inner(std::move(packed)), sample_values(std::move(values)) {}
  };

  const double* values_of_side(Side side) const {
    return side == Side::left ? sample_values_.left : sample_values_.right;
  }

  std::vector<T> gather_values(Selection selection) const {
    std::vector<T> sample_values(selection.size());
    if (const double* all = values_of_side(selection.side)) {
      for (Index i = 0; i < selection.size(); ++i)
        sample_values[i] = static_cast<T>(all[selection.samples[i]]);
    }
    return sample_values;
  }

  const PerSampleValues sample_values_;
};

template <class T>
class PowerGram final : public UnaryGram<T> {
 public:
  PowerGram(OperandGram<T> inner, double factor, double exponent)
      : UnaryGram<T>(inner, {}), formula_{find_kernel("polynomial"), factor, {0, exponent}} {}

 private:
  void transform(BlockView<T> block, const T*, const T*) const override {
    if (block.stride == block.width)
      return map_(formula_, block.values, block.height * block.width);
    for (Index i = 0; i < block.height; ++i)
      map_(formula_, block.values + i * block.stride, block.width);
  }
  EntryBound transformed_bound(EntryBound inner, double) const override {
    return power(affine(inner, formula_.gamma, 0), formula_.parameters[1]);
  }

  const Formula formula_;
  const decltype(TileRoutines<T>::map) map_ = tiles_of<T>(formula_).map;
};

template <class T>
class RescaledGram final : public UnaryGram<T> {
 public:
  using UnaryGram<T>::UnaryGram;

 private:
  void transform(BlockView<T> block, const T* row_values, const T* column_values) const override {
    this->elementwise_.rescale(block, row_values, column_values);
  }
  EntryBound transformed_bound(EntryBound inner, double factor) const override {
    return rescaled(inner, factor);
  }
};

template <class T>
class ExponentialGram final : public UnaryGram<T> {
 public:
  using UnaryGram<T>::UnaryGram;

 private:
  void transform(BlockView<T> block, const T* row_values, const T* column_values) const override {
    this->elementwise_.exponentiate(block, row_values, column_values);
  }
  EntryBound transformed_bound(EntryBound inner, double shift) const override {
    return exponential(inner, shift);
  }
};

template <template <class> class Node, class... Arguments>
Operator make_unary_operator(const Operator& inner, Arguments... arguments) {
  return {std::make_shared<Node<double>>(inner.f64, arguments...),
          std::make_shared<Node<float>>(inner.f32, arguments...)};
}

}  // namespace

Operator weighted_sum(double a, const Operator& first, double b, const Operator& second) {
  return {std::make_shared<SumGram<double>>(first.f64, second.f64, a, b),
          std::make_shared<SumGram<float>>(first.f32, second.f32, a, b)};
}

Operator product(const Operator& first, const Operator& second) {
  return {std::make_shared<ProductGram<double>>(first.f64, second.f64),
          std::make_shared<ProductGram<float>>(first.f32, second.f32)};
}

Operator power(const Operator& inner, double factor, double exponent) {
  return make_unary_operator<PowerGram>(inner, factor, exponent);
}

Operator rescaled(const Operator& inner, PerSampleValues factors) {
  return make_unary_operator<RescaledGram>(inner, factors);
}

Operator exponential(const Operator& inner, PerSampleValues shifts) {
  return make_unary_operator<ExponentialGram>(inner, shifts);
}

}  // namespace kc
