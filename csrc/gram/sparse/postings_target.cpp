#include "gram/sparse/postings.hpp"

#include "gram/sparse/sparse_metrics.hpp"
#include "simd/vector.hpp"

namespace kc {
namespace {

using V = Vector<double>;
constexpr Index kDoubleLanes = kLanes<double>;

// Most posting lists are short and of unpredictable length, so a loop over each would end in a
// mispredicted branch. Their terms are instead computed in whole vectors and queued, and a single
// loop then scatters them all into the sums.
class TermQueue {
 public:
  template <class M>
  KC_INLINE void push(const Postings& postings, const Match& match, double* sums) {
    constexpr Index kStep = 2 * kDoubleLanes;
    static_assert(kStep <= kPostingsOverrun);
    const V x = splat(match.value);
    const double* values = postings.values + match.list.first;
    const std::uint16_t* columns = postings.columns + match.list.first;
    const Index count = match.list.count, size = size_;
    for (Index at = 0; at < count; at += kStep) {
      store(terms_ + size + at, M::shared(x, load(values + at)));
      store(terms_ + size + at + kDoubleLanes, M::shared(x, load(values + at + kDoubleLanes)));
      __builtin_memcpy(columns_ + size + at, columns + at, kStep * sizeof *columns);
    }
    size_ = size + count;
    if (size_ > kFlushSize) flush(sums);
  }

  KC_INLINE void flush(double* sums) {
    _Pragma("GCC unroll 4") for (Index k = 0; k < size_; ++k) sums[columns_[k]] += terms_[k];
    size_ = 0;
  }

 private:
  static constexpr Index kFlushSize = 512, kCapacity = kFlushSize + kSparsePanel + kPostingsOverrun;
  double terms_[kCapacity];
  std::uint16_t columns_[kCapacity];
  Index size_ = 0;
};

// The sums of `Vectors` vectors of columns stay in registers while consecutive dense lists are
// added.
template <class M, int Vectors>
KC_INLINE void add_dense_postings(const double* values, const Match* first, const Match* last,
                                  double* sums) {
  V accumulators[Vectors];
  KC_UNROLL for (int v = 0; v < Vectors; ++v) accumulators[v] = load(sums + v * kDoubleLanes);
  for (const Match* match = first; match < last; ++match) {
    const V x = splat(match->value);
    const double* dense_values = values + match->list.first;
    KC_UNROLL for (int v = 0; v < Vectors; ++v) accumulators[v] +=
        M::shared(x, load(dense_values + v * kDoubleLanes));
  }
  KC_UNROLL for (int v = 0; v < Vectors; ++v) store(sums + v * kDoubleLanes, accumulators[v]);
}

void add_shared(Metric metric, const Postings& panel, const Match* matches, Index count,
                double* sums) {
  with_sparse_metric(metric, [&]<class M>(M) {
    const Postings postings = panel;
    TermQueue queue;
    for (const Match *match = matches, *end = matches + count; match < end;) {
      for (; match < end && match->list.count != PostingList::kDense; ++match)
        queue.push<M>(postings, *match, sums);
      queue.flush(sums);
      const Match* first = match;
      while (match < end && match->list.count == PostingList::kDense) ++match;
      if (match == first) continue;
      Index at = 0;
      for (; at + 8 * kDoubleLanes <= postings.width; at += 8 * kDoubleLanes)
        add_dense_postings<M, 8>(postings.values + at, first, match, sums + at);
      for (; at < postings.width; at += kDoubleLanes)
        add_dense_postings<M, 1>(postings.values + at, first, match, sums + at);
    }
  });
}

bool finish_distances(Metric metric, const DistanceTerms& row, const DistanceTerms& columns,
                      const double* weights, Index offset_count, Index width, double* sums) {
  return with_sparse_metric(metric, [=]<class M>(M) {
    const V row_norm = splat(*row.norms);
    V lowest{};
    for (Index at = 0; at < width; at += kDoubleLanes) {
      const V norm_sum = row_norm + load(columns.norms + at);
      V distance = load(sums + at) + norm_sum;
      for (Index k = 0; k < offset_count; ++k) {
        distance += weights[k] * M::term(splat(row.offsets[k * row.stride]),
                                         load(columns.offsets + k * columns.stride + at));
      }
      distance = distance > kCancellationThreshold * norm_sum ? distance : splat(-1.0);
      store(sums + at, distance);
      lowest = min(lowest, distance);
    }
    return reduce_min(lowest) < 0;
  });
}

void scale(double factor, Index count, double* values) {
  for (Index at = 0; at < count; at += kDoubleLanes)
    store_first(values + at, factor * load_first(values + at, count - at), count - at);
}

constexpr PostingRoutines kTable = {add_shared, finish_distances, scale};

}  // namespace

KC_DEFINE_ROUTINES(PostingRoutines, kTable)

}  // namespace kc
