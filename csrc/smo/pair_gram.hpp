// The Gram matrix of one or two small segments, read from blocks in memory.
#pragma once

#include "runtime/buffer.hpp"
#include "smo/block_plan.hpp"

namespace kc {

// Each of some small segments against itself.
template <class T>
class DiagonalBlocks {
 public:
  DiagonalBlocks(const Gram<T>& gram, const SegmentLayout& layout, Range segments);

  bool has(Index segment) const { return segment >= segments_.begin && segment < segments_.end; }
  const T* of(Index segment) const { return values_.data() + starts_[segment - segments_.begin]; }

 private:
  Range segments_;
  std::vector<Index> starts_{0};
  Buffer<T> values_;
};

template <class T>
struct PairBlocks {
  std::array<Index, 2> segments;  // the same one twice if there is no second
  std::array<const T*, 2> diagonal;
  // The first segment against the second. If it is null, only the entries among the samples that
  // are asked for together are computed, once for both of their orders.
  const T* cross;
  Index stride;
};

// Packed columns must list the first segment's samples before the second's. It serves one thread.
template <class T>
class PairGram final : public Gram<T> {
 public:
  PairGram(const Gram<T>& source, const BlockPlan& plan, const PairBlocks<T>& blocks);

  Traits traits() const override;
  std::unique_ptr<Packed> pack_rows(Selection rows) const override;
  std::unique_ptr<Packed> pack_columns(Selection columns) const override {
    return pack_rows(columns);
  }
  void fill(const Packed& rows, Range r, const Packed& columns, Range c, T* out,
            Index stride) const override;
  void diagonal(Selection samples, T* out) const override { source_.diagonal(samples, out); }

 private:
  void compute_partial_cross(Indices rows, Indices columns) const;

  const Gram<T>& source_;
  const BlockPlan& plan_;
  const PairBlocks<T> blocks_;
  const std::array<Index, 2> sizes_;
  // Without a whole cross block: the part computed last, and each position's row or column in it.
  mutable Buffer<T> partial_;
  mutable Index partial_stride_ = 0;
  mutable std::vector<Index> slots_;
};

}  // namespace kc
