#include "gram/gram.hpp"

#include <cmath>
#include <limits>

#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"

namespace kc {

template <class T>
void Gram<T>::accumulate(const Packed& rows, Range r, const Packed& columns, Range c,
                         const T* weights, double* out) const {
  const Traits shape = traits();
  const Index height = std::min(shape.block_rows, r.size());
  const Index stride = std::min(shape.block_columns, c.size());
  const Buffer<T> block(height * stride);
  std::vector<const T*> lines(height);
  for (Index i = 0; i < height; ++i) lines[i] = block.data() + i * stride;
  const auto combine = routines<SumRoutines<T>>().combine;
  for (Index i = 0; i < ceil_div(r.size(), shape.block_rows); ++i) {
    const Range down = piece(r, shape.block_rows, i);
    checkpoint();
    for (Index j = 0; j < ceil_div(c.size(), shape.block_columns); ++j) {
      const Range across = piece(c, shape.block_columns, j);
      fill(rows, down, columns, across, block.data(), stride);
      combine(lines.data(), weights + (down.begin - r.begin), down.size(), across.size(),
              out + (across.begin - c.begin));
    }
  }
}

template <class T>
Rounding Gram<T>::rounding(Selection samples) const {
  std::vector<T> values(samples.size());
  diagonal(samples, values.data());
  return rounding_of<T>(values);
}

template <class T>
Rounding rounding_of(std::span<const T> diagonal) {
  Rounding result{{diagonal.begin(), diagonal.end()}, 4 * std::numeric_limits<T>::epsilon()};
  for (double& size : result.sizes) size = std::sqrt(std::abs(size));
  return result;
}

template <class T>
void require_finite(const T* values, Index count) {
  if (routines<SumRoutines<T>>().all_finite(values, count)) return;
  throw KernelOverflow(sizeof(T) == 4 ? "The kernel's values overflow float32 or are undefined."
                                      : "The kernel's values overflow float64 or are undefined.");
}

template class Gram<float>;
template class Gram<double>;
template Rounding rounding_of(std::span<const float>);
template Rounding rounding_of(std::span<const double>);
template void require_finite(const float*, Index);
template void require_finite(const double*, Index);

}  // namespace kc
