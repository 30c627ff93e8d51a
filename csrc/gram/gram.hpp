// The back end that computes on this processor, in tiles that fit its caches.
//
// As in a BLAS matrix product, the operands are packed first: some samples of one side as rows, and
// some of the other side as columns. An engine packs and fills tiles, and block.hpp and apply.hpp
// build the whole operations of backend.hpp from those.
//
// An entry depends on its two samples and on the right side as a whole (which decides, for example,
// how the features are centred). It never depends on the rest of the left side. Queries therefore
// go on the left, so that a prediction does not depend on the batch that it is part of.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

#include "gram/backend.hpp"
#include "gram/rounding.hpp"

namespace kc {

// Samples copied into the layout in which their Gram evaluates fastest. Each Gram has its own
// subclass, and accepts only what it has packed itself.
struct Packed {
  virtual ~Packed() = default;
  // If this is true of both the rows and the columns, their entries need no check for overflow.
  bool known_finite = false;
};

// A Gram matrix whose entries are computed on demand in precision T. In `fill` and `accumulate`, i
// runs over the range r of the packed rows, and j over the range c of the packed columns.
// `diagonal` must use the same arithmetic as `fill`.
template <class T>
class Gram : public Backend<T> {
 public:
  void block(Indices rows, Indices columns, T* out) const override;
  void symmetric_block(Indices samples, T* out) const override;
  void apply(Selection rows, Selection columns, const Coefficients& coefficients,
             double* out) const override;
  void apply_symmetric(Indices samples, const double* vectors, Index count,
                       double* out) const override;

  virtual std::unique_ptr<Packed> pack_rows(Selection rows) const = 0;
  virtual std::unique_ptr<Packed> pack_columns(Selection columns) const = 0;

  // Writes a block: out[(i - r.begin) * stride + j - c.begin] = K(row i, column j).
  virtual void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
                    Index stride) const = 0;
  // Multiplies by a block: out[j - c.begin] += sum_i weights[i - r.begin] K(row i, column j). The
  // default fills small blocks and reduces them. A subclass may fuse the two steps.
  virtual void accumulate(const Packed& rows, Range r, const Packed& columns, Range c,
                          const T* weights, double* out) const;
  // Returns, for each sample, bounds on the magnitude of its entries and on their float32 error
  // (see rounding.hpp). The default bounds are infinite, so float32 results are never trusted.
  virtual EntryBounds bounds(Selection samples) const;

  // A kernel of the table, in float64, has two more methods, from which slopes.hpp differentiates
  // it. The second is like `fill`, but writes the sums that the formula's scalar map would receive.
  virtual const Formula* formula() const { return nullptr; }
  virtual void fill_sums(const Packed&, Range, const Packed&, Range, T*, Index) const {}
};

class LinearFactor;

// One Gram matrix in two precisions. The float32 Gram can be twice as fast. A caller that uses it
// for a float64 result must verify that result, by an error bound or by recomputing in float64.
struct Operator {
  std::shared_ptr<const Gram<double>> f64;
  std::shared_ptr<const Gram<float>> f32;
  // Returns X, where K = X X' is the matrix of the right side against itself. It is set only for
  // the linear kernel.
  std::function<std::shared_ptr<const LinearFactor>()> make_factor = nullptr;

  // Returns whether float32 saves more time than verifying its results costs.
  bool is_f32_faster() const { return f32->traits().cost < 0.75 * f64->traits().cost; }
};

inline bool is_finite(std::span<const double> values) {
  return routines<SumRoutines<double>>().all_finite(values.data(), std::ssize(values));
}

// Thrown when a kernel value, or a sum of kernel values, is infinite or NaN.
struct KernelOverflow : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws KernelOverflow unless all values are finite.
template <class T>
void require_finite(const T* values, Index count);

}  // namespace kc
