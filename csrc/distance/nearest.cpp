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
  // Better ones sort first, so a heap has the worst on top.
  bool operator<(const NeighbourCandidate& other) const {
    return score > other.score || (score == other.score && position < other.position);
  }
};

void update_neighbour_heap(std::span<NeighbourCandidate> heap, const double* values,
                           const double* offsets, Range columns) {
  double least = heap.front().score;
  for (Index j = columns.begin; j < columns.end; ++j) {
    const double score = *values++ - offsets[j];
    if (score <= least) [[likely]]
      continue;
    std::pop_heap(heap.begin(), heap.end());
    heap.back() = {score, j};
    std::push_heap(heap.begin(), heap.end());
    least = heap.front().score;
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
    const Range down = piece({0, queries}, traits.block_rows, task);
    const auto rows = gram.pack_rows({Side::left, slice(all, down)});
    const Buffer<double> block(down.size() * std::min(step, width));
    std::vector<NeighbourCandidate> heaps(down.size() * count,
                                          {-std::numeric_limits<double>::infinity(), 0});
    for (Index b = 0; b < ceil_div(width, step); ++b) {
      checkpoint();
      const Range across = piece({0, width}, step, b);
      gram.fill(*rows, {0, down.size()}, *columns, across, block.data(), across.size());
      require_finite(block.data(), down.size() * across.size());
      for (Index i = 0; i < down.size(); ++i) {
        update_neighbour_heap(std::span(heaps).subspan(i * count, count), &block[i * across.size()],
                              offsets.data(), across);
      }
    }
    for (Index i = 0; i < down.size(); ++i) {
      std::sort_heap(heaps.begin() + i * count, heaps.begin() + (i + 1) * count);
      report_done();
    }
    for (Index at = 0; at < std::ssize(heaps); ++at) {
      positions[down.begin * count + at] = heaps[at].position;
      scores[down.begin * count + at] = heaps[at].score;
    }
  };
  parallel_for(ceil_div(queries, traits.block_rows), search, traits.threaded);
}

}  // namespace kc
