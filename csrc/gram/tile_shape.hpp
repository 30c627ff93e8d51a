// The register tile of the target being compiled. For *_target.cpp files only.
#pragma once

#include "simd/vector.hpp"

namespace kc {
namespace {

// 24 sums where there are 32 registers, 12 where there are 16. The scalar map takes kMappedRows
// rows together: with AVX2, three made a Gaussian on 9 features a fifth faster than one vector did.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileRows = 8, kTileVectors = 3, kMappedRows = 1;
#else
constexpr int kTileRows = 6, kTileVectors = 2, kMappedRows = 3;
#endif

// Columns in a panel.
template <class T>
constexpr Index kWidth = kTileVectors* kLanes<T>;

}  // namespace
}  // namespace kc
