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
// The cycles that it takes to generate, sort and count one neighbouring k-mer.
constexpr double kCyclesPerMismatchNeighbour = 30;

// Lists the codes of all k-mers within m mismatches of each k-mer of a string, sorted and with
// repeats.
class MismatchNeighbourhood {
 public:
  explicit MismatchNeighbourhood(const Mismatch& kernel)
      : kernel_(kernel), powers_(kernel.k + 1, 1) {
    for (Index p = 0; p < kernel.k; ++p) powers_[p + 1] = powers_[p] * kernel.base;
  }

  Indices of(Indices text) {
    codes_.clear();
    for (Index at = 0, checked = 0; at + kernel_.k <= std::ssize(text); ++at) {
      kmer_ = &text[at];
      Index code = 0, n_unknown = 0;
      for (Index p = 0; p < kernel_.k; ++p) {
        code += std::max<Index>(kmer_[p], 0) * powers_[p];
        n_unknown += kmer_[p] < 0;
      }
      if (n_unknown <= kernel_.m) substitute(code, 0, kernel_.m - n_unknown, n_unknown);
      if (std::ssize(codes_) + at > checked + kKmersPerCheckpoint)
        checkpoint(), checked = std::ssize(codes_) + at;
    }
    sort();
    return codes_;
  }

 private:
  // Generates the variants of the current k-mer that differ from position `first` on. All
  // `n_unknown` letters outside the alphabet must be replaced, and up to `mismatches_left` others
  // may be.
  void substitute(Index code, Index first, Index mismatches_left, Index n_unknown) {
    if (n_unknown == 0) codes_.push_back(code);
    for (Index p = first; p < kernel_.k && mismatches_left + n_unknown > 0; ++p) {
      if (kmer_[p] < 0) {
        for (Index letter = 0; letter < kernel_.base; ++letter)
          substitute(code + letter * powers_[p], p + 1, mismatches_left, n_unknown - 1);
        return;
      }
      for (Index other = 0; mismatches_left > 0 && other + 1 < kernel_.base; ++other) {
        const Index changed = code + (other + (other >= kmer_[p]) - kmer_[p]) * powers_[p];
        if (mismatches_left == 1 && n_unknown == 0) {
          codes_.push_back(changed);
        } else {
          substitute(changed, p + 1, mismatches_left - 1, n_unknown);
        }
      }
    }
  }

  // Sorts the codes by radix sort, starting with the least significant byte.
  void sort() {
    const Index size = std::ssize(codes_);
    const int bits = std::bit_width(static_cast<std::size_t>(powers_.back() - 1));
    sorted_.resize(size);
    for (int shift = 0; shift < bits; shift += 8) {
      Index next[256] = {};
      for (Index code : codes_) ++next[code >> shift & 255];
      std::exclusive_scan(next, next + 256, next, Index{0});
      for (Index p = 0; p < ceil_div(size, kKmersPerCheckpoint); ++p) {
        checkpoint();
        for (Index code : slice(codes_, piece({0, size}, kKmersPerCheckpoint, p)))
          sorted_[next[code >> shift & 255]++] = code;
      }
      codes_.swap(sorted_);
    }
  }

  const Mismatch kernel_;
  std::vector<Index> powers_, codes_, sorted_;
  const Index* kmer_ = nullptr;
};

// Writes the distinct codes and their multiplicities, and returns the number of distinct codes.
Index count_sorted_kmers(Indices sorted, Index capacity, Index* features, double* counts) {
  Index size = 0, previous = -1, run = 0;
  for (Index code : sorted) {
    const Index is_new = code != previous;
    if ((size += is_new) > capacity)
      throw std::invalid_argument("The buffer for a row of counts is too small.");
    run = run * (1 - is_new) + 1;
    features[size - 1] = previous = code;
    counts[size - 1] = static_cast<double>(run);
  }
  return size;
}

}  // namespace

std::vector<Index> mismatch_counts(const Mismatch& kernel, Indices letters, Indices starts,
                                   Indices row_offsets, Index* features, double* counts) {
  const Index rows = std::ssize(starts) - 1;
  std::vector<Index> ends(rows + 1);
  parallel_ranges(rows, kCyclesPerMismatchNeighbour * row_offsets.back() / std::max<Index>(rows, 1),
                  1, [&](Range task) {
                    MismatchNeighbourhood neighbours(kernel);
                    for (Index i = task.begin; i < task.end; ++i) {
                      ends[i + 1] = count_sorted_kmers(
                          neighbours.of(slice(letters, {starts[i], starts[i + 1]})),
                          row_offsets[i + 1] - row_offsets[i], features + row_offsets[i],
                          counts + row_offsets[i]);
                    }
                  });
  for (Index i = 0; i < rows; ++i) {
    checkpoint();
    std::memmove(features + ends[i], features + row_offsets[i], ends[i + 1] * sizeof *features);
    std::memmove(counts + ends[i], counts + row_offsets[i], ends[i + 1] * sizeof *counts);
    ends[i + 1] += ends[i];
  }
  return ends;
}

}  // namespace kc
