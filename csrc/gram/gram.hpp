// The one seam: a kernel bound to data. Nothing above it knows what the data are.
//
// The data have a left and a right side, which may be the same samples. A caller packs some samples
// of one side as rows and some of the other as columns, then asks for blocks. An entry depends on
// its two samples and on the right side as a whole, never on the rest of the left side: so queries
// go on the left, and a prediction does not depend on its batch.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

#include "gram/rounding.hpp"
#include "gram/sums.hpp"

namespace kc {

enum class Side { left, right };

struct Selection {
  Side side;
  Indices samples;
  Index size() const { return std::ssize(samples); }
};

// Samples in whatever form their Gram evaluates fastest.
struct Packed {
  virtual ~Packed() = default;
  // If the rows and the columns both say so, their entries need no check for overflow.
  bool known_finite = false;
};

// A multiple of every target's panel width.
constexpr Index kPanelColumns = 48;

struct Traits {
  // Cycles for one entry on a nominal AVX-512 core. It is the same on every machine.
  double cost;
  // The least block worth asking for: kSumRun and kPanelColumns times powers of two. A range of
  // packed columns must begin at a multiple of `block_columns`.
  Index block_rows = kSumRun, block_columns = kPanelColumns;
  // False if only the thread that entered the core may evaluate it.
  bool threaded = true;
  // True if K(x, z) and K(z, x) are equal by construction.
  bool symmetric = true;
  // True if they also round alike, so that one can stand for the other without changing a bit.
  bool mirrors_exactly = false;
  // True if the right side stays packed between calls (kept.hpp), and an entry has the same bits
  // whichever side forms the columns.
  bool caches_columns = false;
};

template <class T>
class Gram {
 public:
  virtual ~Gram() = default;

  virtual Traits traits() const = 0;
  virtual std::unique_ptr<Packed> pack_rows(Selection rows) const = 0;
  virtual std::unique_ptr<Packed> pack_columns(Selection columns) const = 0;

  // out[(i - r.begin) stride + j - c.begin] = K(row i, column j)
  virtual void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
                    Index stride) const = 0;
  // out[j - c.begin] += sum_i weights[i - r.begin] K(row i, column j)
  virtual void accumulate(const Packed& rows, Range r, const Packed& columns, Range c,
                          const T* weights, double* out) const;
  // out[i] = K(x_i, x_i), by the arithmetic of `fill`.
  virtual void diagonal(Selection samples, T* out) const = 0;
  // How large each sample's entries can be, and how far single precision can be from double. By
  // default nothing is known, so that single precision never stands in for this Gram.
  virtual EntryBounds bounds(Selection samples) const;
};

class Factor;

// A Gram in double precision, and its twin in single precision, which can be twice as fast. Whoever
// uses the twin for a double-precision answer checks that answer.
struct Operator {
  std::shared_ptr<const Gram<double>> f64;
  std::shared_ptr<const Gram<float>> f32;
  // Set for the linear kernel alone. It makes the factor of the right side against itself.
  std::function<std::shared_ptr<const Factor>()> make_factor = nullptr;

  // Whether the twin saves more than checking its answers costs.
  bool is_f32_faster() const { return f32->traits().cost < 0.75 * f64->traits().cost; }
};

inline bool is_finite(std::span<const double> values) {
  return routines<SumRoutines<double>>().all_finite(values.data(), std::ssize(values));
}

struct KernelOverflow : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws KernelOverflow unless all values are finite.
template <class T>
void require_finite(const T* values, Index count);

}  // namespace kc
