#include "structured/mismatch.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

constexpr Index kKmersPerCheckpoint = 1 << 20;
// Cycles to list, sort and count one neighbour.
constexpr double kCyclesPerMismatchNeighbour = 30;

// Lists the neighbours of a string's words in rising order, with repeats.
class MismatchNeighbourhood {
 public:
  explicit MismatchNeighbourhood(const Mismatch& kernel)
      : kernel_(kernel), places_(kernel.k + 1, 1) {
    for (Index p = 0; p < kernel.k; ++p) places_[p + 1] = places_[p] * kernel.base;
  }

  Indices of(Indices text) {
    numbers_.clear();
    for (Index at = 0, checked = 0; at + kernel_.k <= std::ssize(text); ++at) {
      word_ = &text[at];
      Index number = 0, foreign = 0;
      for (Index p = 0; p < kernel_.k; ++p) {
        number += std::max<Index>(word_[p], 0) * places_[p];
        foreign += word_[p] < 0;
      }
      if (foreign <= kernel_.m) substitute(number, 0, kernel_.m - foreign, foreign);
      if (std::ssize(numbers_) + at > checked + kKmersPerCheckpoint)
        checkpoint(), checked = std::ssize(numbers_) + at;
    }
    sort();
    return numbers_;
  }

 private:
  // From position `first` on, replaces all the `foreign` letters and up to `spare` others.
  void substitute(Index number, Index first, Index spare, Index foreign) {
    if (foreign == 0) numbers_.push_back(number);
    for (Index p = first; p < kernel_.k && spare + foreign > 0; ++p) {
      if (word_[p] < 0) {
        for (Index letter = 0; letter < kernel_.base; ++letter)
          substitute(number + letter * places_[p], p + 1, spare, foreign - 1);
        return;
      }
      for (Index other = 0; spare > 0 && other + 1 < kernel_.base; ++other) {
        const Index changed = number + (other + (other >= word_[p]) - word_[p]) * places_[p];
        if (spare == 1 && foreign == 0) {
          numbers_.push_back(changed);
        } else {
          substitute(changed, p + 1, spare - 1, foreign);
        }
      }
    }
  }

  // A radix sort, from the lowest byte up.
  void sort() {
    const Index size = std::ssize(numbers_);
    const int bits = std::bit_width(static_cast<std::size_t>(places_.back() - 1));
    sorted_.resize(size);
    for (int shift = 0; shift < bits; shift += 8) {
      Index next[256] = {};
      for (Index number : numbers_) ++next[number >> shift & 255];
      std::exclusive_scan(next, next + 256, next, Index{0});
      for (Index p = 0; p < ceil_div(size, kKmersPerCheckpoint); ++p) {
        checkpoint();
        for (Index number : slice(numbers_, piece({0, size}, kKmersPerCheckpoint, p)))
          sorted_[next[number >> shift & 255]++] = number;
      }
      numbers_.swap(sorted_);
    }
  }

  const Mismatch kernel_;
  std::vector<Index> places_, numbers_, sorted_;
  const Index* word_ = nullptr;
};

// Writes the distinct numbers and how often each comes, and returns how many there are.
Index count_sorted_kmers(Indices sorted, Index room, Index* features, double* counts) {
  Index size = 0, previous = -1, run = 0;
  for (Index number : sorted) {
    const Index is_new = number != previous;
    if ((size += is_new) > room)
      throw std::invalid_argument("A row of counts has too little room.");
    run = run * (1 - is_new) + 1;
    features[size - 1] = previous = number;
    counts[size - 1] = static_cast<double>(run);
  }
  return size;
}

}  // namespace

std::vector<Index> mismatch_counts(const Mismatch& kernel, Indices letters, Indices starts,
                                   Indices room, Index* features, double* counts) {
  const Index rows = std::ssize(starts) - 1;
  std::vector<Index> ends(rows + 1);
  parallel_ranges(rows, kCyclesPerMismatchNeighbour * room.back() / std::max<Index>(rows, 1), 1,
                  [&](Range task) {
                    MismatchNeighbourhood neighbours(kernel);
                    for (Index i = task.begin; i < task.end; ++i) {
                      ends[i + 1] = count_sorted_kmers(
                          neighbours.of(slice(letters, {starts[i], starts[i + 1]})),
                          room[i + 1] - room[i], features + room[i], counts + room[i]);
                    }
                  });
  for (Index i = 0; i < rows; ++i) {
    checkpoint();
    std::memmove(features + ends[i], features + room[i], ends[i + 1] * sizeof *features);
    std::memmove(counts + ends[i], counts + room[i], ends[i + 1] * sizeof *counts);
    ends[i + 1] += ends[i];
  }
  return ends;
}

}  // namespace kc
