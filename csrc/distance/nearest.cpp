#include "distance/nearest.hpp"

#include <algorithm>
#include <limits>

#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

constexpr Index kNeighbourBlockColumns = 384;

struct NeighbourCandidate {
  double score;
  Index position;
  // Better candidates compare as smaller, so the top of a max-heap is the worst one kept.
  bool operator<(const NeighbourCandidate& other) const {
    return score > other.score || (score == other.score && position < other.position);
  }
};

void update_neighbour_heap(std::span<NeighbourCandidate> heap, const double* values,
                           const double* offsets, Range columns) {
  double worst_score = heap.front().score;
  for (Index j = columns.begin; j < columns.end; ++j) {
    const double score = *values++ - offsets[j];
    if (score <= worst_score) [[likely]]
      continue;
    std::pop_heap(heap.begin(), heap.end());
    heap.back() = {score, j};
    std::push_heap(heap.begin(), heap.end());
    worst_score = heap.front().score;
  }
}

}  // namespace

void nearest(const Gram<double>& gram, Index queries, std::span<const double> offsets, Index count,
             Index* positions, double* scores) {
  const Traits traits = gram.traits();
  const Index width = std::ssize(offsets),
              step = std::max(kNeighbourBlockColumns, traits.block_columns);
  const auto columns = gram.pack_columns({Side::right, first_indices(width)});
  const std::vector<Index> all = first_indices(queries);
  const auto search = [&](Index task) {
    const Range row_range = piece({0, queries}, traits.block_rows, task);
    const auto rows = gram.pack_rows({Side::left, slice(all, row_range)});
    const Buffer<double> block(row_range.size() * std::min(step, width));
    std::vector<NeighbourCandidate> heaps(row_range.size() * count,
                                          {-std::numeric_limits<double>::infinity(), 0});
    for (Index b = 0; b < ceil_div(width, step); ++b) {
      checkpoint();
      const Range column_range = piece({0, width}, step, b);
      gram.fill(*rows, {0, row_range.size()}, *columns, column_range, block.data(),
                column_range.size());
      require_finite(block.data(), row_range.size() * column_range.size());
      for (Index i = 0; i < row_range.size(); ++i) {
        update_neighbour_heap(std::span(heaps).subspan(i * count, count),
                              &block[i * column_range.size()], offsets.data(), column_range);
      }
    }
    for (Index i = 0; i < row_range.size(); ++i) {
      std::sort_heap(heaps.begin() + i * count, heaps.begin() + (i + 1) * count);
      report_done();
    }
    for (Index at = 0; at < std::ssize(heaps); ++at) {
      positions[row_range.begin * count + at] = heaps[at].position;
      scores[row_range.begin * count + at] = heaps[at].score;
    }
  };
  parallel_for(ceil_div(queries, traits.block_rows), search, traits.threaded);
}

}  // namespace kc
