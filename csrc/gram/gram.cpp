#include "gram/gram.hpp"

#include <algorithm>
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
EntryBounds Gram<T>::bounds(Selection samples) const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return EntryBounds(samples.size(), {kInfinity, kInfinity});
}

template <class T>
void require_finite(const T* values, Index count) {
  if (routines<SumRoutines<T>>().all_finite(values, count)) return;
  throw KernelOverflow(sizeof(T) == 4 ? "The kernel's values overflow float32 or are undefined."
                                      : "The kernel's values overflow float64 or are undefined.");
}

template class Gram<float>;
template class Gram<double>;
template void require_finite(const float*, Index);
template void require_finite(const double*, Index);

}  // namespace kc
