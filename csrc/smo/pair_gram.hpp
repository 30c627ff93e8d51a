// The Gram matrix of a problem on one or two small segments, read from precomputed blocks:
//
//     [ K_11  K_12 ]    K_11 and K_22 are the segments' diagonal blocks,
//     [ K_12' K_22 ]    and K_12 is their cross block.
#pragma once

#include "runtime/buffer.hpp"
#include "smo/block_plan.hpp"

namespace kc {

// Computes and stores the diagonal block K(s, s) of each small segment s in a range.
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
  std::array<Index, 2> segments;  // equal if the problem has only one segment
  std::array<const T*, 2> diagonal;
  // The cross block K_12, with rows `stride` apart. If it is null, only the cross entries among the
  // samples of one request are computed, each once for both K_12 and its transpose.
  const T* cross;
  Index stride;
};

// Presents the blocks as a Gram. Packed columns must list the first segment's samples before the
// second's. An instance may be used by only one thread.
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
  // These are used if there is no precomputed cross block. They hold the part of it that was
  // computed last, and each position's row or column in that part (-1 if it has none).
  mutable Buffer<T> partial_;
  mutable Index partial_stride_ = 0;
  mutable std::vector<Index> slots_;
};

}  // namespace kc
