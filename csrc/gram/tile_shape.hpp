// The shape of the micro-kernel's register tile (MR x NR in BLIS) on the target being compiled. For
// *_target.cpp files only.
#pragma once

#include "simd/vector.hpp"

namespace kc {
namespace {

// A tile has 24 accumulators where there are 32 vector registers, and 12 where there are 16. The
// scalar map is applied to kMappedRows rows together. With AVX2, three rows made a Gaussian on 9
// features a fifth faster than one vector at a time.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileRows = 8, kTileVectors = 3, kMappedRows = 1;
#else
constexpr int kTileRows = 6, kTileVectors = 2, kMappedRows = 3;
#endif

// The number of columns in a panel, which is the width of a tile.
template <class T>
constexpr Index kPanelWidth = kTileVectors* kLanes<T>;

}  // namespace
}  // namespace kc
