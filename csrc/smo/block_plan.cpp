#include "smo/block_plan.hpp"

#include <algorithm>
#include <cmath>

namespace kc {
namespace {

// An entry of fewer cycles is computed again sooner than it is stored and read.
constexpr double kCheapBlockEntryCycles = 20;
// A class has about this many times the root of its size as support vectors in a pair.
constexpr double kSupportVectorsPerSqrtSize = 4;
// A check costs this many cycles, and packs each sample at the cost of this many entries.
constexpr double kF64CheckCycles = 20'000, kF64CheckPackingEntries = 16;

// In larger classes so few samples become support vectors that their rows alone cost less. These
// are the sizes where both ways took as long on random problems. Among many classes, a costly block
// also serves many pairs.
Index max_small_segment_size(const SegmentLayout& layout, double entry_cost) {
  const bool cheap = entry_cost < kCheapBlockEntryCycles;
  const Index variables = cheap ? 384 : 512;
  if (layout.segments() == 1 || (layout.segments() > 2 && !cheap)) return variables;
  return variables / 2;
}

}  // namespace

BlockPlan::BlockPlan(const SegmentLayout& layout, double entry_cost)
    : small{{}, {0}},
      numbers(layout.segments(), -1),
      places(*std::ranges::max_element(layout.samples) + 1) {
  const Index largest = max_small_segment_size(layout, entry_cost);
  for (Index segment = 0; segment < layout.segments(); ++segment) {
    const Indices samples = layout.of(segment);
    if (std::ssize(samples) > largest) continue;
    if (segment > 0 && std::ranges::equal(samples, layout.of(segment - 1))) {
      numbers[segment] = numbers[segment - 1];
    } else if (std::ranges::all_of(samples, [&](Index i) { return places[i].segment < 0; })) {
      numbers[segment] = small.segments();
      for (Index k = 0; k < std::ssize(samples); ++k) places[samples[k]] = {numbers[segment], k};
      small.samples.insert(small.samples.end(), samples.begin(), samples.end());
      small.starts.push_back(std::ssize(small.samples));
    }
  }
}

bool BlockPlan::prefers_f32(const Operator& op) const {
  const double count = small.segments(), samples = small.samples.size();
  double own = 0, support = 0;
  for (Index segment = 0; segment < small.segments(); ++segment) {
    const double size = small.size(segment);
    own += size * size,
        support += std::min(size, kSupportVectorsPerSqrtSize * std::sqrt(size)) / count;
  }
  const double cross = (samples * samples - own) / 2;
  const double f64 = op.f64->traits().cost, f32 = op.f32->traits().cost;
  const double check = kF64CheckCycles + support * (support + 2 * kF64CheckPackingEntries) * f64;
  return (own + cross) * f32 + count * (count - 1) / 2 * check < cross * f64;
}

bool BlockPlan::covers(std::span<const Part> parts) const {
  const Index first = numbers[parts.front().segment];
  return first >= 0 && numbers[parts.back().segment] >= first;
}

bool BlockPlan::covers_all() const { return std::ranges::count(numbers, -1) == 0; }

Partition::Partition(Indices ends, Index most) {
  for (Index item = 0; item + 1 < std::ssize(ends); ++item) {
    if (runs.empty() || ends[item + 1] - ends[runs.back().begin] > most)
      runs.push_back({item, item});
    ++runs.back().end;
    run_of.push_back(std::ssize(runs) - 1);
  }
}

}  // namespace kc
