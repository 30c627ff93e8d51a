#include "gram/inverted.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace kc {
namespace {

// An array of list numbers may take the memory of a hash table, or a part of L1.
constexpr Index kNumbersPerValue = 16, kNumbersInL1 = 4096;

}  // namespace

InvertedPanel::InvertedPanel(const SparseMatrix& data, Indices samples, const double* gammas,
                             Indices left_out)
    : gammas_(gammas), width_(std::ssize(samples)), first_list_(std::ssize(left_out)) {
  const Buffer<Index> numbers = number_features(data, samples, left_out);
  lay_out_lists();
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

void InvertedPanel::lay_out_lists() {
  // A feature that one column in eight has is faster to add as a dense line, unless its list is so
  // short that it takes a single step.
  const Index popular = std::max(ceil_div(width_, 8), kPostingsOverrun + 1);
  Index listed = 0;
  for (const PostingList& list : lists_) listed += list.count < popular ? list.count : 0;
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
}

// A panel is seldom in L2, and a feature takes three loads that each wait for the last. So each
// stage runs for a batch of features, whose loads overlap.
void InvertedPanel::sum_shared(const PostingRoutines& loops, Metric metric,
                               const SparseMatrix& data, Index sample, double* sums) const {
  constexpr Index kBatch = 64;
  std::fill_n(sums, line_size(), 0.0);
  const Range row{data.starts[sample], data.starts[sample + 1]};
  for (Index b = 0; b < ceil_div(row.size(), kBatch); ++b) {
    const Range batch = piece(row, kBatch, b);
    Index numbers[kBatch], places[kBatch], count = 0;
    const auto look_up = [&](auto find) {
      for (Index at = batch.begin; at < batch.end; ++at) {
        const Index number = find(data.features[at]);
        numbers[count] = number, places[count] = at;
        count += number >= first_list_;
      }
    };
    if (hashed_numbers_) {
      for (Index at = batch.begin; at < batch.end; ++at)
        hashed_numbers_->prefetch(data.features[at]);
      look_up([&](Index feature) { return hashed_numbers_->find(feature); });
    } else {
      look_up([&](Index feature) { return numbers_[std::min(feature, std::ssize(numbers_) - 1)]; });
    }
    Match matches[kBatch];
    for (Index k = 0; k < count; ++k) {
      const PostingList list = lists_[numbers[k]];
      matches[k] = {data.values[places[k]] * scale_of(gammas_, data.features[places[k]]), list};
      __builtin_prefetch(&values_[list.first]);
      __builtin_prefetch(&values_[list.first + list.count]);
      __builtin_prefetch(&columns_[list.count == PostingList::kDenseLine ? 0 : list.first]);
    }
    if (count > 0)
      loops.add_shared(metric, {values_.data(), columns_.data(), width_}, matches, count, sums);
  }
}

}  // namespace kc
