// The inner loops of the sparse engine, which work on the sums of one row with the columns of one
// panel. postings_target.cpp implements them for each SIMD target.
#pragma once

#include <cstdint>

#include "gram/formula.hpp"
#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// A panel has at most this many columns. One row of its sums then stays in L1, and its posting
// lists are long enough to be worth looking up.
constexpr Index kSparsePanel = 768;
// Rows of sums and dense posting lists are padded to a multiple of this many values.
constexpr Index kSparseRowPadding = 8;
// A posting list may be read this far past its end.
constexpr Index kPostingsOverrun = 16;

// A distance below this fraction of the sum of its two samples' norms has lost too many digits to
// cancellation. A norm here is the metric between a sample and zero, such as |x|^2.
constexpr double kCancellationThreshold = 1.0 / 64;

// The position of one feature's values: `count` postings from `first` on. If `count` is kDense, the
// list has a value for every column, zeros included.
struct PostingList {
  static constexpr Index kDense = -1;
  Index first, count;
};

struct Postings {
  const double* values;
  const std::uint16_t* columns;  // dense lists lie after the sparse ones, and have no indices
  Index width;                   // only this many columns of a dense list are added
};

// A feature that the row and the panel both have, with the row's value.
struct Match {
  double value;
  PostingList list;
};

// The per-sample terms of one side of a block of distances. The value of offset feature k (see
// sparse_offsets.hpp) in sample i is offsets[k * stride + i].
struct DistanceTerms {
  const double* norms;  // the metric between each sample and zero, without the offset features
  const double* offsets;
  Index stride;
};

struct PostingRoutines {
  // Adds sums[j] += shared(x, z_j) for each match, in order.
  void (*add_shared)(Metric metric, const Postings& postings, const Match* matches, Index count,
                     double* sums);
  // Turns such sums into the distances between the first sample of `row` and `width` columns, by
  // adding the norms and the terms of the offset features. Offset feature k has the weight
  // weights[k]. A distance that suffers cancellation is set to -1, and the result says whether any
  // did.
  bool (*finish_distances)(Metric metric, const DistanceTerms& row, const DistanceTerms& columns,
                           const double* weights, Index offset_count, Index width, double* sums);
  void (*scale)(double factor, Index count, double* values);
};

KC_DECLARE_ROUTINES(PostingRoutines);

}  // namespace kc
