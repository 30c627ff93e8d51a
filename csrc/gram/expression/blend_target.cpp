#include "gram/expression/blend.hpp"

#include "simd/math.hpp"

namespace kc {
namespace {

// Replaces each vector of row i by change(it, i, the vector of `second` at i stride).
template <class T, class Change>
KC_INLINE void transform(Block<T> block, const T* second, Index stride, Change change) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index i = 0; i < block.height; ++i, block.values += block.stride, second += stride) {
    const auto step = [&](Index at, Index lanes) KC_INLINE_LAMBDA {
      store_first(block.values + at,
                  change(load_first(block.values + at, lanes), i, load_first(second + at, lanes)),
                  lanes);
    };
    Index at = 0;
    for (; at + kLanes<T> <= block.width; at += kLanes<T>) step(at, kLanes<T>);
    if (at < block.width) step(at, block.width - at);
  }
}

template <class T>
void add(Block<T> block, T a, T b, const T* other) {
  transform(block, other, block.width,
            [=](auto x, Index, auto y) { return fma(x, splat(a), y * b); });
}

template <class T>
void multiply(Block<T> block, const T* other) {
  transform(block, other, block.width, [](auto x, Index, auto y) { return x * y; });
}

template <class T>
void rescale(Block<T> block, const T* down, const T* across) {
  transform(block, across, 0, [=](auto x, Index i, auto y) { return x * (down[i] * y); });
}

template <class T>
void exponentiate(Block<T> block, const T* down, const T* across) {
  transform(block, across, 0,
            [=](auto x, Index i, auto y) { return exp2((x - (down[i] + y)) * T(kLog2E)); });
}

template <class T>
constexpr BlendRoutines<T> kTable = {add<T>, multiply<T>, rescale<T>, exponentiate<T>};

}  // namespace

KC_DEFINE_ROUTINES(BlendRoutines<float>, kTable<float>)
KC_DEFINE_ROUTINES(BlendRoutines<double>, kTable<double>)

}  // namespace kc
