// The register tile of the target being compiled. For *_target.cpp files only.
#pragma once

#include "simd/vector.hpp"

namespace kc {
namespace {

// 24 sums where there are 32 registers, 12 where there are 16.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileRows = 8, kTileVectors = 3;
#else
constexpr int kTileRows = 6, kTileVectors = 2;
#endif

// Columns in a panel.
template <class T>
constexpr Index kWidth = kTileVectors* kLanes<T>;

}  // namespace
}  // namespace kc
