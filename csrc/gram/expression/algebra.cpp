#include "gram/expression/algebra.hpp"

#include <algorithm>

#include "gram/expression/blend.hpp"
#include "gram/kernel_table.hpp"
#include "runtime/buffer.hpp"

namespace kc {
namespace {

template <class T>
using Term = std::shared_ptr<const Gram<T>>;
// Cycles for one pass over an entry.
template <class T>
constexpr double kPassCost = sizeof(T) / 32.0;

template <class T>
class Binary : public Gram<T> {
 public:
  Binary(Term<T> first, Term<T> second) : first_(std::move(first)), second_(std::move(second)) {}

  Traits traits() const override {
    const Traits a = first_->traits(), b = second_->traits();
    return {.cost = a.cost + b.cost + kPassCost<T>,
            .block_rows = std::max(a.block_rows, b.block_rows),
            .block_columns = std::max(a.block_columns, b.block_columns),
            .threaded = a.threaded && b.threaded,
            .symmetric = a.symmetric && b.symmetric,
            .keeps_columns = a.keeps_columns && b.keeps_columns};
  }
  std::unique_ptr<Packed> pack_rows(Selection rows) const override {
    return std::make_unique<Pair>(first_->pack_rows(rows), second_->pack_rows(rows));
  }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return std::make_unique<Pair>(first_->pack_columns(columns), second_->pack_columns(columns));
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override {
    const Buffer<T> other(r.size() * c.size());
    first_->fill(*pair(rows).first, r, *pair(columns).first, c, out, stride);
    second_->fill(*pair(rows).second, r, *pair(columns).second, c, other.data(), c.size());
    join({out, r.size(), c.size(), stride}, other.data());
  }

  void diagonal(Selection samples, T* out) const override {
    std::vector<T> other(samples.size());
    first_->diagonal(samples, out);
    second_->diagonal(samples, other.data());
    join({out, 1, samples.size(), 0}, other.data());
  }

  EntryBounds bounds(Selection samples) const override {
    EntryBounds found = first_->bounds(samples);
    const EntryBounds other = second_->bounds(samples);
    for (Index i = 0; i < samples.size(); ++i) found[i] = joined_bound(found[i], other[i]);
    return found;
  }

 protected:
  struct Pair : Packed {
    std::unique_ptr<Packed> first, second;
    Pair(std::unique_ptr<Packed> a, std::unique_ptr<Packed> b)
        : first(std::move(a)), second(std::move(b)) {}
  };
  static const Pair& pair(const Packed& packed) { return static_cast<const Pair&>(packed); }

  virtual void join(Block<T> block, const T* other) const = 0;
  virtual EntryBound joined_bound(EntryBound first, EntryBound second) const = 0;

  const BlendRoutines<T>& blend_ = routines<BlendRoutines<T>>();
  const Term<T> first_, second_;
};

template <class T>
class Sum final : public Binary<T> {
 public:
  Sum(Term<T> first, Term<T> second, double a, double b) : Binary<T>(first, second), a_(a), b_(b) {}

  // Each term keeps its own fused product.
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
  void join(Block<T> block, const T* other) const override {
    this->blend_.add(block, a_, b_, other);
  }
  EntryBound joined_bound(EntryBound first, EntryBound second) const override {
    return weighted_sum(a_, first, b_, second);
  }

  const double a_, b_;
};

template <class T>
class Product final : public Binary<T> {
 public:
  using Binary<T>::Binary;

 private:
  void join(Block<T> block, const T* other) const override { this->blend_.multiply(block, other); }
  EntryBound joined_bound(EntryBound first, EntryBound second) const override {
    return product(first, second);
  }
};

// Changes each entry of one term, perhaps using a number of each of its two samples.
template <class T>
class Unary : public Gram<T> {
 public:
  Unary(Term<T> inner, BySample numbers) : inner_(std::move(inner)), numbers_(numbers) {}

  Traits traits() const override {
    Traits result = inner_->traits();
    result.cost += 2 * kPassCost<T>;
    result.mirrors_exactly = false;
    return result;
  }
  std::unique_ptr<Packed> pack_rows(Selection rows) const override {
    return std::make_unique<Numbered>(inner_->pack_rows(rows), numbers_of(rows));
  }
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return std::make_unique<Numbered>(inner_->pack_columns(columns), numbers_of(columns));
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override {
    const auto &down = static_cast<const Numbered&>(rows),
               &across = static_cast<const Numbered&>(columns);
    inner_->fill(*down.inner, r, *across.inner, c, out, stride);
    change({out, r.size(), c.size(), stride}, down.numbers.data() + r.begin,
           across.numbers.data() + c.begin);
  }

  void diagonal(Selection samples, T* out) const override {
    const std::vector<T> numbers = numbers_of(samples);
    inner_->diagonal(samples, out);
    for (Index i = 0; i < samples.size(); ++i) change({out + i, 1, 1, 0}, &numbers[i], &numbers[i]);
  }

  EntryBounds bounds(Selection samples) const override {
    EntryBounds found = inner_->bounds(samples);
    const double* numbers = all_numbers(samples.side);
    for (Index i = 0; i < samples.size(); ++i) {
      found[i] = changed_bound(found[i], numbers ? numbers[samples.samples[i]] : 0);
    }
    return found;
  }

 protected:
  virtual void change(Block<T> block, const T* down, const T* across) const = 0;
  virtual EntryBound changed_bound(EntryBound inner, double number) const = 0;

  const Term<T> inner_;
  const BlendRoutines<T>& blend_ = routines<BlendRoutines<T>>();

 private:
  struct Numbered : Packed {
    std::unique_ptr<Packed> inner;
    std::vector<T> numbers;
    Numbered(std::unique_ptr<Packed> packed, std::vector<T> values)
        : inner(std::move(packed)), numbers(std::move(values)) {}
  };

  const double* all_numbers(Side side) const {
    return side == Side::left ? numbers_.left : numbers_.right;
  }

  std::vector<T> numbers_of(Selection selection) const {
    std::vector<T> numbers(selection.size());
    if (const double* all = all_numbers(selection.side)) {
      for (Index i = 0; i < selection.size(); ++i)
        numbers[i] = static_cast<T>(all[selection.samples[i]]);
    }
    return numbers;
  }

  const BySample numbers_;
};

template <class T>
class Power final : public Unary<T> {
 public:
  Power(Term<T> inner, double factor, double exponent)
      : Unary<T>(inner, {}), formula_{find_kernel("polynomial"), factor, {0, exponent}} {}

 private:
  void change(Block<T> block, const T*, const T*) const override {
    if (block.stride == block.width)
      return map_(formula_, block.values, block.height * block.width);
    for (Index i = 0; i < block.height; ++i)
      map_(formula_, block.values + i * block.stride, block.width);
  }
  EntryBound changed_bound(EntryBound inner, double) const override {
    return power(affine(inner, formula_.gamma, 0), formula_.parameters[1]);
  }

  const Formula formula_;
  const decltype(TileRoutines<T>::map) map_ = tiles_of<T>(formula_).map;
};

template <class T>
class Rescaled final : public Unary<T> {
 public:
  using Unary<T>::Unary;

 private:
  void change(Block<T> block, const T* down, const T* across) const override {
    this->blend_.rescale(block, down, across);
  }
  EntryBound changed_bound(EntryBound inner, double factor) const override {
    return rescaled(inner, factor);
  }
};

template <class T>
class Exponential final : public Unary<T> {
 public:
  using Unary<T>::Unary;

 private:
  void change(Block<T> block, const T* down, const T* across) const override {
    this->blend_.exponentiate(block, down, across);
  }
  EntryBound changed_bound(EntryBound inner, double shift) const override {
    return exponential(inner, shift);
  }
};

template <template <class> class Node, class... Arguments>
Operator unary(const Operator& inner, Arguments... arguments) {
  return {std::make_shared<Node<double>>(inner.f64, arguments...),
          std::make_shared<Node<float>>(inner.f32, arguments...)};
}

}  // namespace

Operator weighted_sum(double a, const Operator& first, double b, const Operator& second) {
  return {std::make_shared<Sum<double>>(first.f64, second.f64, a, b),
          std::make_shared<Sum<float>>(first.f32, second.f32, a, b)};
}

Operator product(const Operator& first, const Operator& second) {
  return {std::make_shared<Product<double>>(first.f64, second.f64),
          std::make_shared<Product<float>>(first.f32, second.f32)};
}

Operator power(const Operator& inner, double factor, double exponent) {
  return unary<Power>(inner, factor, exponent);
}

Operator rescaled(const Operator& inner, BySample factors) {
  return unary<Rescaled>(inner, factors);
}

Operator exponential(const Operator& inner, BySample shifts) {
  return unary<Exponential>(inner, shifts);
}

}  // namespace kc
