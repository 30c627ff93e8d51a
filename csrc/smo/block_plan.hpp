// Which segments are small enough that their blocks of the Gram matrix are computed whole.
#pragma once

#include "gram/gram.hpp"
#include "smo/problems.hpp"

namespace kc {

struct SegmentPosition {
  Index segment = -1, offset = 0;
};

struct BlockPlan {
  BlockPlan(const SegmentLayout& layout, double entry_cost);

  // Whether blocks in single precision, with the check that follows, cost less than in double.
  bool prefers_f32(const Operator& op) const;
  bool covers(std::span<const Part> parts) const;
  bool covers_all() const;

  // The small segments. They share no samples: one that repeats the last is listed once.
  SegmentLayout small;
  std::vector<Index> small_index;  // each segment's number among the small ones, or -1
  std::vector<SegmentPosition> sample_positions;  // each sample's place among the small segments
};

// Consecutive items, cut into runs that have at most a given size or just one item.
struct Partition {
  // Item k has the size ends[k + 1] - ends[k].
  Partition(Indices starts, Index max_size);

  std::vector<Range> groups;
  std::vector<Index> group_of;  // by item
};

}  // namespace kc
