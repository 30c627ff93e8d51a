// The index type of the core, ranges of indices, and the basic operations on them.
#pragma once

#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

namespace kc {

using Index = std::ptrdiff_t;
using Indices = std::span<const Index>;

// The half-open interval [begin, end).
struct Range {
  Index begin, end;
  Index size() const { return end - begin; }
};

constexpr Index ceil_div(Index n, Index step) { return (n + step - 1) / step; }
constexpr Index round_up(Index n, Index step) { return ceil_div(n, step) * step; }

// Cuts `whole` into pieces of length `step`, of which the last may be shorter, and returns the
// piece with index `which`.
constexpr Range piece(Range whole, Index step, Index which) {
  const Index begin = whole.begin + which * step;
  return {begin, begin + step < whole.end ? begin + step : whole.end};
}

inline Indices slice(Indices all, Range part) { return all.subspan(part.begin, part.size()); }

// Returns 0, 1, ..., count - 1.
inline std::vector<Index> first_indices(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), Index{0});
  return indices;
}

// Returns values[positions[k]] for each k.
template <class Values>
auto gather(const Values& values, Indices positions) {
  std::vector<typename Values::value_type> picked(positions.size());
  for (std::size_t k = 0; k < positions.size(); ++k) picked[k] = values[positions[k]];
  return picked;
}

}  // namespace kc
