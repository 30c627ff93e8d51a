// The inner loops of the sparse engine, as each target exports them. They work on the sums of one
// row with the columns of one panel.
#pragma once

#include <cstdint>

#include "gram/formula.hpp"
#include "runtime/index.hpp"
#include "simd/target.hpp"

namespace kc {

// A panel has at most this many columns. Its line of sums stays in L1, and its lists are long
// enough to repay looking them up.
constexpr Index kSparsePanel = 768;
// Sums and dense lines have room for a multiple of this many values.
constexpr Index kSparseRowPadding = 8;
// A list of postings may be read this far past its end.
constexpr Index kPostingsOverrun = 16;

// A distance below this share of its two samples' distances from zero has lost digits.
constexpr double kCancellationThreshold = 1.0 / 64;

// Where a feature's values are: `count` postings from `first` on, or a dense line with a value for
// every column.
struct PostingList {
  static constexpr Index kDense = -1;
  Index first, count;
};

struct Postings {
  const double* values;
  const std::uint16_t* columns;  // dense lines lie after the lists, and have none
  Index width;                   // of a dense line, only so many columns are added
};

// A feature that the row and the panel both have, with the row's value.
struct Match {
  double value;
  PostingList list;
};

// One side of a block of distances. Offset feature k of sample i is offsets[k stride + i].
struct DistanceTerms {
  const double* norms;  // over all other features
  const double* offsets;
  Index stride;
};

struct PostingRoutines {
  // sums[j] += shared(x, z_j) for each match, in their order.
  void (*add_shared)(Metric metric, const Postings& postings, const Match* matches, Index count,
                     double* sums);
  // Completes such sums to distances between the first row and `width` columns. Offset feature k
  // has weights[k]. A distance that has lost digits becomes -1; the result says if there is any.
  bool (*finish_distances)(Metric metric, const DistanceTerms& row, const DistanceTerms& columns,
                           const double* weights, Index offset_count, Index width, double* sums);
  void (*scale)(double factor, Index count, double* values);
};

KC_DECLARE_ROUTINES(PostingRoutines);

}  // namespace kc
