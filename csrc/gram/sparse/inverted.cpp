#include "gram/sparse/inverted.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace kc {
namespace {

// List ids are kept in an array indexed by feature if that takes no more memory than a hash table
// would, or only a part of L1.
constexpr Index kMaxListIdsPerValue = 16, kListIdsInL1 = 4096;
// The posting lists of one range of features share L2 with the sums of the rows. Each range reads
// those sums again, so it must add at least a few terms to each of them.
constexpr double kFeatureRangeBytes = 256 << 10, kMinTermsPerFeatureRange = 4;
// Adding one sparse posting takes about as long as adding this many slots of a dense list.
constexpr Index kDenseSlotsPerPosting = 12;
// A small panel whose lists are all dense may have this many slots for each non-zero value.
constexpr Index kMaxDenseSlotsPerValue = 16;
// The number of features of a row that are looked up together.
constexpr Index kFeatureLookupBatch = 64;

}  // namespace

InvertedPanel::InvertedPanel(const SparseMatrix& data, Indices samples, const double* gammas,
                             Indices excluded)
    : gammas_(gammas), width_(std::ssize(samples)), first_included_list_(std::ssize(excluded)) {
  const Buffer<Index> ids = assign_list_ids(data, samples, excluded);
  split_feature_ranges(data, samples, lay_out_lists());
  const Index* id = ids.data();
  for (Index column = 0; column < width_; ++column) {
    const Range row{data.starts[samples[column]], data.starts[samples[column] + 1]};
    for (Index at = row.begin; at < row.end; ++at) {
      PostingList& list = lists_[*id++];
      const bool is_sparse = list.count != PostingList::kDense;
      const Index position = list.first + (is_sparse ? list.count : column);
      values_[position] = data.values[at] * feature_scale(gammas, data.features[at]);
      if (is_sparse) columns_[position] = static_cast<std::uint16_t>(column), ++list.count;
    }
  }
}

Buffer<Index> InvertedPanel::assign_list_ids(const SparseMatrix& data, Indices samples,
                                             Indices excluded) {
  Index values = 0, last = excluded.empty() ? -1 : excluded.back();
  for (Index sample : samples) {
    const Range row{data.starts[sample], data.starts[sample + 1]};
    values += row.size();
    if (row.size() > 0) last = std::max(last, data.features[row.end - 1]);
  }
  Buffer<Index> ids(values);
  const auto assign_all = [&](auto insert) {
    for (Index feature : excluded) insert(feature);
    Index* id = ids.data();
    for (Index sample : samples) {
      const Range row{data.starts[sample], data.starts[sample + 1]};
      for (Index at = row.begin; at < row.end; ++at) *id++ = insert(data.features[at]);
    }
  };
  if (last < std::min<Index>(kMaxListIdsPerValue * values + kListIdsInL1,
                             std::numeric_limits<std::int32_t>::max())) {
    list_ids_.assign(last + 2, KeyTable::kAbsent);
    std::int32_t next = 0;
    assign_all([&](Index feature) {
      std::int32_t& id = list_ids_[feature];
      const std::int32_t is_new = id == KeyTable::kAbsent;
      next += is_new;
      return id += is_new * next;  // branch-free: kAbsent is -1, so a new id is next - 1
    });
    lists_.resize(next);
  } else {
    KeyTable& table = hashed_list_ids_.emplace();
    assign_all([&](Index feature) { return table.insert(feature); });
    lists_.resize(table.size());
  }
  for (Index at = 0; at < values; ++at) ++lists_[ids[at]].count;
  return ids;
}

// Switching between sparse and dense lists causes a mispredicted branch. So a short list is
// normally never dense, but a small panel that is full enough makes all of its lists dense.
Index InvertedPanel::min_count_for_dense() const {
  Index values = 0;
  for (const PostingList& list : lists_) values += list.count;
  const Index dense_slots = std::ssize(lists_) * padded_width();
  if (dense_slots <= kMaxDenseSlotsPerValue * values &&
      dense_slots * sizeof(double) <= kFeatureRangeBytes)
    return 0;
  return std::max(ceil_div(width_, kDenseSlotsPerPosting), kPostingsOverrun + 1);
}

Index InvertedPanel::lay_out_lists() {
  const Index min_dense_count = min_count_for_dense();
  Index sparse_postings = 0;
  Index terms = 0;  // the shared features over all pairs of these samples
  for (const PostingList& list : lists_) {
    sparse_postings += list.count < min_dense_count ? list.count : 0;
    terms += list.count * (list.count - 1);
  }
  const Index first_dense = round_up(sparse_postings + kPostingsOverrun, kSparseRowPadding);
  Index next_sparse = 0, next_dense = first_dense;
  for (PostingList& list : lists_) {
    if (list.count < min_dense_count) {
      list = {std::exchange(next_sparse, next_sparse + list.count), 0};
    } else {
      list = {next_dense, PostingList::kDense};
      next_dense += padded_width();
    }
  }
  values_ = Buffer<double>(next_dense);
  columns_ = Buffer<std::uint16_t>(first_dense);
  std::fill(values_.data() + sparse_postings, values_.data() + next_dense, 0.0);
  std::fill(columns_.data() + sparse_postings, columns_.data() + first_dense, 0);
  return static_cast<Index>(std::min(next_dense * sizeof(double) / kFeatureRangeBytes,
                                     terms / (kMinTermsPerFeatureRange * width_ * width_)));
}

// The ranges are quantiles of the longest row's features, which stand in for those of all rows.
void InvertedPanel::split_feature_ranges(const SparseMatrix& data, Indices samples, Index ranges) {
  if (ranges < 2) return;
  const auto length = [&](Index sample) { return data.starts[sample + 1] - data.starts[sample]; };
  const Index longest = *std::max_element(samples.begin(), samples.end(),
                                          [&](Index a, Index b) { return length(a) < length(b); });
  for (Index range = 1; range < ranges; ++range)
    range_starts_.push_back(data.features[data.starts[longest] + range * length(longest) / ranges]);
}

// Looking up a feature takes three dependent loads, which seldom hit L1. So each stage runs over
// the whole batch, which lets the loads of different features overlap.
Index InvertedPanel::find_matches(const SparseMatrix& data, Range values, Match* matches) const {
  Index ids[kFeatureLookupBatch], positions[kFeatureLookupBatch], count = 0;
  const auto look_up = [&](auto find) {
    for (Index at = values.begin; at < values.end; ++at) {
      const Index id = find(data.features[at]);
      ids[count] = id, positions[count] = at;
      count += id >= first_included_list_;
    }
  };
  if (hashed_list_ids_) {
    for (Index at = values.begin; at < values.end; ++at)
      hashed_list_ids_->prefetch(data.features[at]);
    look_up([&](Index feature) { return hashed_list_ids_->find(feature); });
  } else {
    look_up([&](Index feature) { return list_ids_[std::min(feature, std::ssize(list_ids_) - 1)]; });
  }
  for (Index k = 0; k < count; ++k) {
    const PostingList list = lists_[ids[k]];
    matches[k] = {data.values[positions[k]] * feature_scale(gammas_, data.features[positions[k]]),
                  list};
    __builtin_prefetch(&values_[list.first]);
    __builtin_prefetch(&values_[list.first + list.count]);
    __builtin_prefetch(&columns_[list.count == PostingList::kDense ? 0 : list.first]);
  }
  return count;
}

void InvertedPanel::sum_shared(const PostingRoutines& posting_routines, Metric metric,
                               const SparseMatrix& data, Indices rows, Index width,
                               double* sums) const {
  const Postings postings{values_.data(), columns_.data(), width};
  std::fill_n(sums, std::ssize(rows) * padded_width(), 0.0);
  Index next[kSparsePanel / kSparseRowPadding];  // each row's first value that is still to be added
  static_assert(kRowsPerSweep <= std::size(next));
  for (Index i = 0; i < std::ssize(rows); ++i) next[i] = data.starts[rows[i]];
  for (Index range = 0; range <= std::ssize(range_starts_); ++range) {
    for (Index i = 0; i < std::ssize(rows); ++i) {
      Range values{next[i], data.starts[rows[i] + 1]};
      if (range < std::ssize(range_starts_)) {
        while (next[i] < values.end && data.features[next[i]] < range_starts_[range]) ++next[i];
        values.end = next[i];
      }
      for (Index b = 0; b < ceil_div(values.size(), kFeatureLookupBatch); ++b) {
        Match matches[kFeatureLookupBatch];
        const Index count = find_matches(data, piece(values, kFeatureLookupBatch, b), matches);
        if (count > 0)
          posting_routines.add_shared(metric, postings, matches, count, sums + i * padded_width());
      }
    }
  }
}

}  // namespace kc
