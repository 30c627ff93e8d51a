#include "gram/expression/elementwise.hpp"

#include "simd/math.hpp"

namespace kc {
namespace {

// Replaces each vector x of row i by operation(x, i, y), where y is the corresponding vector of row
// i of `second`. With a `stride` of zero, every row uses the same row of `second`.
template <class T, class Change>
KC_INLINE void transform(BlockView<T> block, const T* second, Index stride, Change operation) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index i = 0; i < block.height; ++i, block.values += block.stride, second += stride) {
    const auto step = [&](Index at, Index lanes) KC_INLINE_LAMBDA {
      store_first(
          block.values + at,
          operation(load_first(block.values + at, lanes), i, load_first(second + at, lanes)),
          lanes);
    };
    Index at = 0;
    for (; at + kLanes<T> <= block.width; at += kLanes<T>) step(at, kLanes<T>);
    if (at < block.width) step(at, block.width - at);
  }
}

template <class T>
void add(BlockView<T> block, T a, T b, const T* other) {
  transform(block, other, block.width,
            [=](auto x, Index, auto y) { return fma(x, splat(a), y * b); });
}

template <class T>
void multiply(BlockView<T> block, const T* other) {
  transform(block, other, block.width, [](auto x, Index, auto y) { return x * y; });
}

template <class T>
void rescale(BlockView<T> block, const T* row_values, const T* column_values) {
  transform(block, column_values, 0,
            [=](auto x, Index i, auto y) { return x * (row_values[i] * y); });
}

template <class T>
void exponentiate(BlockView<T> block, const T* row_values, const T* column_values) {
  transform(block, column_values, 0,
            [=](auto x, Index i, auto y) { return exp2((x - (row_values[i] + y)) * T(kLog2E)); });
}

template <class T>
constexpr ElementwiseRoutines<T> kTable = {add<T>, multiply<T>, rescale<T>, exponentiate<T>};

}  // namespace

KC_DEFINE_ROUTINES(ElementwiseRoutines<float>, kTable<float>)
KC_DEFINE_ROUTINES(ElementwiseRoutines<double>, kTable<double>)

}  // namespace kc
