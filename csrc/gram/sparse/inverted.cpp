#include "gram/sparse/inverted.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace kc {
namespace {

// An array of list numbers may take the memory of a hash table, or a part of L1.
constexpr Index kNumbersPerValue = 16, kNumbersInL1 = 4096;
// The lists of one range of features share L2 with the sums of the rows. Each range reads those
// sums again, so it must add a few terms to each.
constexpr double kRangeBytes = 256 << 10, kTermsPerRange = 4;
// Adding one posting takes about as long as adding this many places of a dense line.
constexpr Index kPlacesPerPosting = 12;
// A small panel of nothing but lines may have this many places for each value.
constexpr Index kPlacesPerValue = 16;
// The features of a row that are looked up together.
constexpr Index kBatch = 64;

}  // namespace

InvertedPanel::InvertedPanel(const SparseMatrix& data, Indices samples, const double* gammas,
                             Indices left_out)
    : gammas_(gammas), width_(std::ssize(samples)), first_list_(std::ssize(left_out)) {
  const Buffer<Index> numbers = number_features(data, samples, left_out);
  cut_features(data, samples, lay_out_lists());
  const Index* number = numbers.data();
  for (Index column = 0; column < width_; ++column) {
    const Range row{data.starts[samples[column]], data.starts[samples[column] + 1]};
    for (Index at = row.begin; at < row.end; ++at) {
      PostingList& list = lists_[*number++];
      const bool listed = list.count != PostingList::kDenseLine;
      const Index place = list.first + (listed ? list.count : column);
      values_[place] = data.values[at] * scale_of(gammas, data.features[at]);
      if (listed) columns_[place] = static_cast<std::uint16_t>(column), ++list.count;
    }
  }
}

Buffer<Index> InvertedPanel::number_features(const SparseMatrix& data, Indices samples,
                                             Indices left_out) {
  Index values = 0, last = left_out.empty() ? -1 : left_out.back();
  for (Index sample : samples) {
    const Range row{data.starts[sample], data.starts[sample + 1]};
    values += row.size();
    if (row.size() > 0) last = std::max(last, data.features[row.end - 1]);
  }
  Buffer<Index> numbers(values);
  const auto number_all = [&](auto insert) {
    for (Index feature : left_out) insert(feature);
    Index* number = numbers.data();
    for (Index sample : samples) {
      const Range row{data.starts[sample], data.starts[sample + 1]};
      for (Index at = row.begin; at < row.end; ++at) *number++ = insert(data.features[at]);
    }
  };
  if (last < std::min<Index>(kNumbersPerValue * values + kNumbersInL1,
                             std::numeric_limits<std::int32_t>::max())) {
    numbers_.assign(last + 2, KeyTable::kAbsent);
    std::int32_t next = 0;
    number_all([&](Index feature) {
      std::int32_t& number = numbers_[feature];
      const std::int32_t is_new = number == KeyTable::kAbsent;
      next += is_new;
      return number += is_new * next;  // no branch: -1 + next is the new number
    });
    lists_.resize(next);
  } else {
    KeyTable& table = hashed_numbers_.emplace();
    number_all([&](Index feature) { return table.insert(feature); });
    lists_.resize(table.size());
  }
  for (Index at = 0; at < values; ++at) ++lists_[numbers[at]].count;
  return numbers;
}

// Changing between lists and lines mispredicts a branch. So a short list is never a line on its own
// account, but a small panel that is full enough has nothing but lines.
Index InvertedPanel::least_for_line() const {
  Index values = 0;
  for (const PostingList& list : lists_) values += list.count;
  const Index as_lines = std::ssize(lists_) * line_size();
  if (as_lines <= kPlacesPerValue * values && as_lines * sizeof(double) <= kRangeBytes) return 0;
  return std::max(ceil_div(width_, kPlacesPerPosting), kPostingsOverrun + 1);
}

Index InvertedPanel::lay_out_lists() {
  const Index popular = least_for_line();
  Index listed = 0;
  Index terms = 0;  // in the square block of these samples
  for (const PostingList& list : lists_) {
    listed += list.count < popular ? list.count : 0;
    terms += list.count * (list.count - 1);
  }
  const Index first_line = round_up(listed + kPostingsOverrun, kLineUnit);
  Index next_list = 0, next_line = first_line;
  for (PostingList& list : lists_) {
    if (list.count < popular) {
      list = {std::exchange(next_list, next_list + list.count), 0};
    } else {
      list = {next_line, PostingList::kDenseLine};
      next_line += line_size();
    }
  }
  values_ = Buffer<double>(next_line);
  columns_ = Buffer<std::uint16_t>(first_line);
  std::fill(values_.data() + listed, values_.data() + next_line, 0.0);
  std::fill(columns_.data() + listed, columns_.data() + first_line, 0);
  return static_cast<Index>(std::min(next_line * sizeof(double) / kRangeBytes,
                                     terms / (kTermsPerRange * width_ * width_)));
}

// The features of the longest row stand for those of all.
void InvertedPanel::cut_features(const SparseMatrix& data, Indices samples, Index ranges) {
  if (ranges < 2) return;
  const auto length = [&](Index sample) { return data.starts[sample + 1] - data.starts[sample]; };
  const Index longest = *std::max_element(samples.begin(), samples.end(),
                                          [&](Index a, Index b) { return length(a) < length(b); });
  for (Index range = 1; range < ranges; ++range)
    cuts_.push_back(data.features[data.starts[longest] + range * length(longest) / ranges]);
}

// A feature takes three loads that each wait for the last, and seldom find their data in L1. So
// each stage runs for the whole batch, whose loads overlap.
Index InvertedPanel::find_matches(const SparseMatrix& data, Range values, Match* matches) const {
  Index numbers[kBatch], places[kBatch], count = 0;
  const auto look_up = [&](auto find) {
    for (Index at = values.begin; at < values.end; ++at) {
      const Index number = find(data.features[at]);
      numbers[count] = number, places[count] = at;
      count += number >= first_list_;
    }
  };
  if (hashed_numbers_) {
    for (Index at = values.begin; at < values.end; ++at)
      hashed_numbers_->prefetch(data.features[at]);
    look_up([&](Index feature) { return hashed_numbers_->find(feature); });
  } else {
    look_up([&](Index feature) { return numbers_[std::min(feature, std::ssize(numbers_) - 1)]; });
  }
  for (Index k = 0; k < count; ++k) {
    const PostingList list = lists_[numbers[k]];
    matches[k] = {data.values[places[k]] * scale_of(gammas_, data.features[places[k]]), list};
    __builtin_prefetch(&values_[list.first]);
    __builtin_prefetch(&values_[list.first + list.count]);
    __builtin_prefetch(&columns_[list.count == PostingList::kDenseLine ? 0 : list.first]);
  }
  return count;
}

void InvertedPanel::sum_shared(const PostingRoutines& loops, Metric metric,
                               const SparseMatrix& data, Indices rows, Index width,
                               double* sums) const {
  const Postings postings{values_.data(), columns_.data(), width};
  std::fill_n(sums, std::ssize(rows) * line_size(), 0.0);
  Index next[kSparsePanel / kLineUnit];  // each row's first value that is still to be added
  static_assert(kSweptRows <= std::size(next));
  for (Index i = 0; i < std::ssize(rows); ++i) next[i] = data.starts[rows[i]];
  for (Index range = 0; range <= std::ssize(cuts_); ++range) {
    for (Index i = 0; i < std::ssize(rows); ++i) {
      Range values{next[i], data.starts[rows[i] + 1]};
      if (range < std::ssize(cuts_)) {
        while (next[i] < values.end && data.features[next[i]] < cuts_[range]) ++next[i];
        values.end = next[i];
      }
      for (Index b = 0; b < ceil_div(values.size(), kBatch); ++b) {
        Match matches[kBatch];
        const Index count = find_matches(data, piece(values, kBatch, b), matches);
        if (count > 0) loops.add_shared(metric, postings, matches, count, sums + i * line_size());
      }
    }
  }
}

}  // namespace kc
