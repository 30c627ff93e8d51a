#include "smo/block_plan.hpp"

#include <algorithm>
#include <cmath>

namespace kc {
namespace {

// An entry that takes fewer cycles than this is faster to recompute than to store and read back.
constexpr double kCheapBlockEntryCycles = 20;
// In a pair of classes, a class of n samples has about this many times sqrt(n) support vectors.
constexpr double kSupportVectorsPerSqrtSize = 4;
// The float64 check of one solution has this fixed cost in cycles. It also packs each support
// vector, which costs as much as computing this many entries.
constexpr double kF64CheckCycles = 20'000, kF64CheckPackingEntries = 16;

// In a large class, so few samples become support vectors that computing only their rows is cheaper
// than computing the block. These limits are the sizes at which both ways took equally long on
// random problems. With many classes and expensive entries the limit is higher, since a diagonal
// block then serves many pairs.
Index max_small_segment_size(const SegmentLayout& layout, double entry_cost) {
  const bool cheap = entry_cost < kCheapBlockEntryCycles;
  const Index variables = cheap ? 384 : 512;
  if (layout.segments() == 1 || (layout.segments() > 2 && !cheap)) return variables;
  return variables / 2;
}

}  // namespace

BlockPlan::BlockPlan(const SegmentLayout& layout, double entry_cost)
    : small{{}, {0}},
      small_index(layout.segments(), -1),
      sample_positions(*std::ranges::max_element(layout.samples) + 1) {
  const Index max_size = max_small_segment_size(layout, entry_cost);
  for (Index segment = 0; segment < layout.segments(); ++segment) {
    const Indices samples = layout.of(segment);
    if (std::ssize(samples) > max_size) continue;
    if (segment > 0 && std::ranges::equal(samples, layout.of(segment - 1))) {
      small_index[segment] = small_index[segment - 1];
    } else if (std::ranges::all_of(samples,
                                   [&](Index i) { return sample_positions[i].segment < 0; })) {
      small_index[segment] = small.segments();
      for (Index k = 0; k < std::ssize(samples); ++k)
        sample_positions[samples[k]] = {small_index[segment], k};
      small.samples.insert(small.samples.end(), samples.begin(), samples.end());
      small.starts.push_back(std::ssize(small.samples));
    }
  }
}

bool BlockPlan::prefers_f32(const Operator& op) const {
  const double count = small.segments(), samples = small.samples.size();
  double diagonal_entries = 0, mean_support = 0;
  for (Index segment = 0; segment < small.segments(); ++segment) {
    const double size = small.size(segment);
    diagonal_entries += size * size,
        mean_support += std::min(size, kSupportVectorsPerSqrtSize * std::sqrt(size)) / count;
  }
  const double cross_entries = (samples * samples - diagonal_entries) / 2;
  const double f64 = op.f64->traits().cost, f32 = op.f32->traits().cost;
  const double check_cycles =
      kF64CheckCycles + mean_support * (mean_support + 2 * kF64CheckPackingEntries) * f64;
  return (diagonal_entries + cross_entries) * f32 + count * (count - 1) / 2 * check_cycles <
         cross_entries * f64;
}

bool BlockPlan::covers(std::span<const Part> parts) const {
  const Index first = small_index[parts.front().segment];
  return first >= 0 && small_index[parts.back().segment] >= first;
}

bool BlockPlan::covers_all() const { return std::ranges::count(small_index, -1) == 0; }

Partition::Partition(Indices starts, Index max_size) {
  for (Index item = 0; item + 1 < std::ssize(starts); ++item) {
    if (groups.empty() || starts[item + 1] - starts[groups.back().begin] > max_size)
      groups.push_back({item, item});
    ++groups.back().end;
    group_of.push_back(std::ssize(groups) - 1);
  }
}

}  // namespace kc
