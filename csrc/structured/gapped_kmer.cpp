#include "structured/gapped_kmer.hpp"

#include <algorithm>
#include <array>

#include "gram/indexed.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"
#include "structured/word_matches.hpp"

namespace kc {
namespace {

using Bases = std::span<const std::uint8_t>;
// This many pairs of words are compared between checkpoints, which takes about a millisecond.
constexpr Index kWordPairsPerCheckpoint = 1 << 25;

// Holds the `Profile` of one sequence, followed by that of its reverse complement if asked.
class ProfileBuffer {
 public:
  ProfileBuffer(Bases bases, const GappedKmer& kernel) {
    const Index n = std::ssize(bases);
    size_ = kernel.reverse_complement ? 2 * n : n;
    stride_ = size_ + 2 * kProfilePadding;
    flags_.resize((kernel.n_letters + 2) * stride_);
    std::uint8_t *word_ends = flags_.data() + kProfilePadding, *first = word_ends + stride_;
    for (Index j = 0; j < size_; ++j) {
      const int base = j < n ? bases[j] : 3 - bases[2 * n - 1 - j];
      if (base >= 0 && base < kernel.n_letters) first[base * stride_ + j] = 1;
      word_ends[j] = (j < n ? j : j - n) >= kernel.length - 1 ? 255 : 0;
    }
  }

  Profile view() const { return {flags_.data() + kProfilePadding + stride_, stride_, size_}; }

 private:
  Index size_, stride_;
  std::vector<std::uint8_t> flags_;
};

class GappedKmerGram final : public IndexedGram {
 public:
  GappedKmerGram(const GappedKmer& kernel, const Sequences& left, const Sequences& right)
      : kernel_(kernel), left_(left), right_(right) {}

  Traits traits() const override {
    const double mean = 1.0 * right_.starts[right_.count] / std::max<Index>(right_.count, 1);
    const Index passes = ceil_div(std::min(kernel_.n_weights, kernel_.length), kLevelsPerPass);
    const double cells = mean * (mean + 32) * (1 + kernel_.reverse_complement);
    return {.cost = 50 + 0.07 * passes * cells, .bitwise_symmetric = true};
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, double* out,
            Index stride) const override {
    const Selection row_samples = PackedSelection::part(rows, r),
                    column_samples = PackedSelection::part(columns, c);
    Index work = 0;
    for (Index j = 0; j < c.size(); ++j) {
      const ProfileBuffer profile(sequence(column_samples, j), kernel_);
      for (Index i = 0; i < r.size(); ++i)
        out[i * stride + j] = value(sequence(row_samples, i), profile.view(), work);
    }
  }

  void diagonal(Selection samples, double* out) const override {
    parallel_ranges(samples.size(), traits().cost, 1, [&](Range task) {
      Index work = 0;
      for (Index i = task.begin; i < task.end; ++i) {
        const Bases bases = sequence(samples, i);
        out[i] = value(bases, ProfileBuffer(bases, kernel_).view(), work);
      }
    });
  }

  EntryBounds bounds(Selection samples) const override {
    return kernel_.is_definite ? bounds_if_definite(samples) : IndexedGram::bounds(samples);
  }

 private:
  Bases sequence(Selection from, Index position) const {
    const Sequences& all = from.side == Side::left ? left_ : right_;
    const Index i = from.samples[position];
    return {all.bases + all.starts[i], all.bases + all.starts[i + 1]};
  }

  // `work` counts the pairs of words since the last checkpoint.
  double value(Bases bases, const Profile& profile, Index& work) const {
    const Index n = std::ssize(bases), length = kernel_.length;
    if (n < length) return 0;
    const Range diagonals{length - n, profile.size - length + 1};
    const Index step = round_up(1 + kWordPairsPerCheckpoint / n, kProfilePadding);
    // The pairs that agree nowhere are not counted. They are what is left of all pairs.
    const Index n_levels = std::min(kernel_.n_weights, length),
                strands = 1 + kernel_.reverse_complement;
    const double least = kernel_.n_weights > length ? kernel_.weights[length] : 0;
    double sum = least * (n - length + 1) * strands *
                 std::max<Index>(0, profile.size / strands - length + 1);
    for (Index level = 0; level < n_levels; level += kLevelsPerPass) {
      std::array<Index, kLevelsPerPass> counts{};
      for (Index d = 0; d < ceil_div(diagonals.size(), step); ++d) {
        const Range part = piece(diagonals, step, d);
        if ((work += part.size() * n) > kWordPairsPerCheckpoint) checkpoint(), work = 0;
        matches_.count(bases.data(), n, profile, length, length - level, part, counts.data());
      }
      for (Index m = level; m < std::min(level + kLevelsPerPass, n_levels); ++m)
        sum += (kernel_.weights[m] - least) * counts[m - level];
    }
    return sum;
  }

  const WordMatchRoutines& matches_ = routines<WordMatchRoutines>();
  const GappedKmer kernel_;
  const Sequences left_, right_;
};

}  // namespace

Operator gapped_kmer_operator(const GappedKmer& kernel, const Sequences& left,
                              const Sequences& right) {
  return with_rounded_f32(std::make_shared<GappedKmerGram>(kernel, left, right));
}

}  // namespace kc
