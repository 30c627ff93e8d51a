#include "gram/dense_packing.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/pool.hpp"

namespace kc {
namespace {

// Rows whose distance is a multiple of 1 kB would compete for the same few sets of L1.
template <class T>
Index row_stride(Index features) {
  return features * sizeof(T) % 1024 == 0 ? features + 64 / sizeof(T) : features;
}

}  // namespace

template <class T>
DensePacked<T>::DensePacked(const DenseMatrix& data, Indices samples, const Frame& frame, T far,
                            Index width, const PackRoutines<T>& pack)
    : width_(width), stride_(width == 1 ? row_stride<T>(data.features) : width * data.features) {
  const Index count = std::ssize(samples), groups = ceil_div(count, width),
              spare = width == 1 ? kSpareRows : 0;
  values_ = Buffer<T>((groups + spare) * stride_);
  half_norms_ = Buffer<T>(round_up(count, kPanelColumns) + spare);
  originals_.resize(groups + spare);
  std::fill_n(values_.data() + groups * stride_, spare * stride_, T{0});
  std::fill_n(half_norms_.data() + count, spare, T{0});
  parallel_ranges(count, 10 + 0.5 * data.features, kPanelColumns, [&](Range part) {
    (width == 1 ? pack.rows : pack.panels)(
        {data, frame.centre.data(), frame.scales.data(), &samples[part.begin], part.size(),
         values_.data() + part.begin / width * stride_, stride_, half_norms_.data() + part.begin});
  });
  keep_far_originals(data, samples, far);
  surely_finite = std::isfinite(far) && std::all_of(half_norms_.data(), half_norms_.data() + count,
                                                    [=](T h) { return h <= far; });
}

template <class T>
void DensePacked<T>::keep_far_originals(const DenseMatrix& data, Indices samples, T far) {
  std::vector<Index> groups;
  for (Index i = 0; i < std::ssize(samples); ++i) {
    if (half_norms_[i] > far && (groups.empty() || groups.back() != i / width_)) {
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
        if (!(half_norms_[i] > far)) continue;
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
