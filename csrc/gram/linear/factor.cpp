#include "gram/linear/factor.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "gram/dense/feature_scaling.hpp"
#include "runtime/key_table.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// The cycles for starting a row, for a byte of a dense row, and for a non-zero value of a CSR row.
constexpr double kFactorRowCost = 6, kFactorDenseByteCost = 0.06, kFactorNonzeroCost = 1.5;
// This many rows are enough to estimate the fraction of zeros.
constexpr Index kDensityEstimateRows = 64;
// The rows between two checks for cancellation.
constexpr Index kFactorRowsPerCheckpoint = 1024;

double estimate_nonzeros_per_row(const DenseMatrix& data) {
  const Index count = std::min(data.rows, kDensityEstimateRows);
  double nonzeros = 0;
  with_values(data, [&](const auto* values) {
    for (Index i = 0; i < count; ++i) {
      const auto* x = values + i * data.rows / count * data.features;
      nonzeros += data.features - std::count(x, x + data.features, 0);
    }
  });
  return nonzeros / std::max<Index>(count, 1);
}

}  // namespace

// Dense rows are converted to CSR if that at least halves the estimated cost of a pass.
LinearFactor::LinearFactor(const DenseMatrix& rows)
    : width_(rows.features),
      cost_(kFactorRowCost + kFactorDenseByteCost * width_ * (rows.float32 ? 4 : 8)) {
  if (kFactorRowCost + kFactorNonzeroCost * estimate_nonzeros_per_row(rows) > cost_ / 2 ||
      width_ > std::numeric_limits<int>::max()) {
    rows_.dense = rows;
    return;
  }
  with_values(rows, [&](const auto* x) {
    for (Index i = 0; i < rows.rows; ++i, x += width_) {
      if (i % kFactorRowsPerCheckpoint == 0) checkpoint();
      Index end = starts_.back();
      features_.resize(end + width_), values_.resize(end + width_);
      for (int k = 0; k < width_; ++k) features_[end] = k, values_[end] = x[k], end += x[k] != 0;
      starts_.push_back(end);
    }
  });
  rows_.starts = starts_.data(), rows_.values = values_.data();
  use_csr(rows.rows);
}

// The features are renumbered consecutively, because only a few of a very large range may occur.
LinearFactor::LinearFactor(const SparseMatrix& rows) : features_(rows.starts[rows.rows]) {
  KeyTable feature_ids;
  for (Index i = 0; i < rows.rows; ++i) {
    if (i % kFactorRowsPerCheckpoint == 0) checkpoint();
    for (Index at = rows.starts[i]; at < rows.starts[i + 1]; ++at)
      features_[at] = static_cast<int>(feature_ids.insert(rows.features[at]));
  }
  width_ = feature_ids.size();
  if (width_ > std::numeric_limits<int>::max())
    throw std::invalid_argument("The rows have more than 2^31 - 1 distinct features.");
  rows_.starts = rows.starts, rows_.values = rows.values;
  use_csr(rows.rows);
}

void LinearFactor::use_csr(Index rows) {
  rows_.features = features_.data();
  cost_ = kFactorRowCost + kFactorNonzeroCost * rows_.starts[rows] / std::max<Index>(rows, 1);
}

std::vector<double> LinearFactor::transposed_product(Indices samples, const double* weights) const {
  std::vector<double> w(width_);
  for (Index k = 0; k < ceil_div(std::ssize(samples), kFactorRowsPerCheckpoint); ++k) {
    const Range part = piece({0, std::ssize(samples)}, kFactorRowsPerCheckpoint, k);
    if (k > 0) checkpoint();
    routines<FactorRoutines>().add_rows(rows_, &samples[part.begin], weights + part.begin,
                                        part.size(), w.data());
  }
  return w;
}

void LinearFactor::product(Indices samples, const std::vector<double>& w, double* out) const {
  parallel_ranges(std::ssize(samples), cost_, 1, [&](Range part) {
    routines<FactorRoutines>().dots(rows_, &samples[part.begin], part.size(), w.data(),
                                    out + part.begin);
  });
}

}  // namespace kc
