#include "gram/dense/dense_packing.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/pool.hpp"

namespace kc {
namespace {

// Rows that are a multiple of 1 kB apart would compete for the same few sets of L1, so they are
// padded by a cache line.
template <class T>
Index padded_row_stride(Index features) {
  return features * sizeof(T) % 1024 == 0 ? features + 64 / sizeof(T) : features;
}

}  // namespace

template <class T>
DensePacked<T>::DensePacked(const DenseMatrix& data, Indices samples, const FeatureScaling& scaling,
                            const TileKernel<T>& kernel, Index width, const PackRoutines<T>& pack)
    : width_(width),
      stride_(width == 1 ? padded_row_stride<T>(data.features) : width * data.features) {
  const Index count = std::ssize(samples), groups = ceil_div(count, width),
              padding = width == 1 ? kPaddingRows : 0;
  values_ = Buffer<T>((groups + padding) * stride_);
  half_norms_ = Buffer<T>(round_up(count, kPanelColumns) + padding);
  originals_.resize(groups + padding);
  std::fill_n(values_.data() + groups * stride_, padding * stride_, T{0});
  std::fill_n(half_norms_.data() + count, padding, T{0});
  parallel_ranges(count, 10 + 0.5 * data.features, kPanelColumns, [&](Range part) {
    (width == 1 ? pack.rows : pack.panels)({data, scaling.centre.data(), scaling.scales.data(),
                                            scaling.run_length, &samples[part.begin], part.size(),
                                            values_.data() + part.begin / width * stride_, stride_,
                                            half_norms_.data() + part.begin});
  });
  const bool none_is_far =
      std::all_of(half_norms_.data(), half_norms_.data() + count,
                  [&](T half_norm) { return half_norm <= kernel.far_threshold; });
  known_finite = none_is_far && std::isfinite(kernel.far_threshold);
  if (!none_is_far) {
    copy_far_originals(data, samples, kernel.far_threshold);
    compute_log_error_bounds(count, kernel);
  }
  if (width == 1 && scaling.skips_zeros()) build_sparse_rows(count, data.features);
}

// The error of a Gaussian value 2^t is proportional to 2^t (h + h'), for the half norms h and h'.
// The sum h + h' is at most 2.5 sqrt(h h') unless one is over four times the other, and in that
// case 2^t is tiny by the triangle inequality. So log2 of the error over the allowed error is at
// most t plus one term for each sample. That term also allows for the error of t itself.
template <class T>
void DensePacked<T>::compute_log_error_bounds(Index count, const TileKernel<T>& kernel) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  constexpr T kNegligible = std::numeric_limits<T>::digits;  // a value below 2^-this counts as zero
  log_error_bounds_.assign(round_up(count, kPanelColumns) + kPaddingRows, -kInfinity);
  for (Index i = 0; i < count; ++i) {
    const T h = half_norms_[i];
    if (h <= kernel.far_threshold) continue;
    const T excess = std::min(std::log2(T(1.25) * h / (kernel.far_threshold + 1)), kNegligible);
    log_error_bounds_[i] = h < T(1e30) ? excess / 2 + h * kernel.expansion_error : kInfinity;
  }
}

template <class T>
void DensePacked<T>::build_sparse_rows(Index count, Index features) {
  const auto row = [&](Index i) { return values_.data() + i * stride_; };
  nonzero_starts_.assign(count + kPaddingRows + 1, 0);
  parallel_ranges(count, 0.5 * features, 1, [&](Range part) {
    for (Index i = part.begin; i < part.end; ++i)
      nonzero_starts_[i + 1] = features - std::count(row(i), row(i) + features, T{0});
  });
  std::partial_sum(nonzero_starts_.begin(), nonzero_starts_.end(), nonzero_starts_.begin());
  nonzeros_ = Buffer<Nonzero<T>>(nonzero_starts_.back());
  parallel_ranges(count, 2.0 * features, 1, [&](Range part) {
    for (Index i = part.begin; i < part.end; ++i) {
      const T* x = row(i);
      Nonzero<T>*to = nonzeros_.data() + nonzero_starts_[i],
      *end = nonzeros_.data() + nonzero_starts_[i + 1];
      for (int k = 0; to != end; ++k) {
        *to = {x[k], k};
        to += x[k] != 0;
      }
    }
  });
}

template <class T>
void DensePacked<T>::copy_far_originals(const DenseMatrix& data, Indices samples, T far_threshold) {
  std::vector<Index> groups;
  for (Index i = 0; i < std::ssize(samples); ++i) {
    if (half_norms_[i] > far_threshold && (groups.empty() || groups.back() != i / width_)) {
      groups.push_back(i / width_);
    }
  }
  if (groups.empty()) return;
  const Index group_size = width_ * data.features;
  original_values_ = Buffer<double>(std::ssize(groups) * group_size);
  parallel_ranges(std::ssize(groups), 2.0 * group_size, 1, [&](Range task) {
    for (Index g = task.begin; g < task.end; ++g) {
      double* out = original_values_.data() + g * group_size;
      originals_[groups[g]] = out;
      std::fill_n(out, group_size, 0.0);
      const Range members = piece({0, std::ssize(samples)}, width_, groups[g]);
      for (Index i = members.begin; i < members.end; ++i, ++out) {
        if (!(half_norms_[i] > far_threshold)) continue;
        with_values(data, [&](const auto* values) {
          const auto* x = values + samples[i] * data.features;
          for (Index k = 0; k < data.features; ++k) out[k * width_] = x[k];
        });
      }
    }
  });
}

template class DensePacked<float>;
template class DensePacked<double>;

}  // namespace kc
