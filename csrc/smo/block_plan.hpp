// Decides which segments are small enough for their blocks of the Gram matrix to be computed in
// full (bands.hpp). Problems with a larger segment compute or cache rows on demand instead.
#pragma once

#include "gram/gram.hpp"
#include "smo/problems.hpp"

namespace kc {

struct SegmentPosition {
  Index segment = -1, offset = 0;
};

struct BlockPlan {
  BlockPlan(const SegmentLayout& layout, double entry_cost);

  // Returns whether float32 blocks plus the float64 check of each solution cost less than float64
  // blocks.
  bool prefers_f32(const Operator& op) const;
  // Returns whether a problem with these parts can be solved from stored blocks.
  bool covers(std::span<const Part> parts) const;
  bool covers_all() const;

  // The small segments, which share no samples. A segment equal to its predecessor is listed once.
  SegmentLayout small;
  std::vector<Index> small_index;                 // each segment's index in `small`, or -1
  std::vector<SegmentPosition> sample_positions;  // each sample's position in `small`
};

// Divides a sequence of items into consecutive groups. A group's total size is at most `max_size`,
// unless it consists of a single item.
struct Partition {
  // Item k has the size starts[k + 1] - starts[k].
  Partition(Indices starts, Index max_size);

  std::vector<Range> groups;
  std::vector<Index> group_of;  // the group of each item
};

}  // namespace kc
