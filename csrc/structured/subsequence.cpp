#include "structured/subsequence.hpp"

#include <algorithm>
#include <array>

#include "gram/indexed.hpp"
#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"
#include "structured/recursion.hpp"

namespace kc {
namespace {

// This many cells of the recursion are computed between checkpoints, which takes a few
// milliseconds.
constexpr Index kCellsPerCheckpoint = 1 << 19;

Index text_length(const Texts& texts, Index i) { return texts.starts[i + 1] - texts.starts[i]; }

// Holds up to kBatchStrings strings, interleaved so that each occupies one SIMD lane.
class StringBatch {
 public:
  StringBatch(Index length, double decay, const Texts& texts, Indices members)
      : length_(length), decay_(decay) {
    for (Index member : members)
      max_text_length_ = std::max(max_text_length_, text_length(texts, member));
    letters_ = Buffer<double>(max_text_length_ * kBatchStrings);
    levels_ = Buffer<double>((length - 1) * max_text_length_ * kBatchStrings);
    std::fill_n(letters_.data(), max_text_length_ * kBatchStrings, -1.0);
    for (Index lane = 0; lane < std::ssize(members); ++lane) {
      weights_[lane] = texts.weights[members[lane]];
      const std::uint32_t* text = texts.letters + texts.starts[members[lane]];
      for (Index j = 0; j < text_length(texts, members[lane]); ++j)
        letters_[j * kBatchStrings + lane] = text[j];
    }
  }

  std::array<double, kBatchStrings> kernel_values(const Texts& texts, Index i,
                                                  const RecursionRoutines& recursion) const {
    std::array<double, kBatchStrings> weights = weights_, sums{};
    if (max_text_length_ < length_) return sums;
    for (double& weight : weights) weight *= texts.weights[i];
    std::fill_n(levels_.data(), (length_ - 1) * max_text_length_ * kBatchStrings, 0.0);
    const SubsequenceState state{length_,        decay_,         letters_.data(), max_text_length_,
                                 weights.data(), levels_.data(), sums.data()};
    const Index step = std::max<Index>(1, kCellsPerCheckpoint / (max_text_length_ * length_));
    for (Index at = texts.starts[i]; at < texts.starts[i + 1]; at += step) {
      checkpoint();
      recursion.advance(state, texts.letters + at, std::min(step, texts.starts[i + 1] - at));
    }
    return sums;
  }

 private:
  Index length_, max_text_length_ = 0;
  double decay_;
  std::array<double, kBatchStrings> weights_{};
  Buffer<double> letters_, levels_;
};

class SubsequenceGram final : public IndexedGram {
 public:
  SubsequenceGram(Index length, double decay, const Texts& left, const Texts& right)
      : length_(length), decay_(decay), left_(left), right_(right) {}

  Traits traits() const override {
    const double mean_length = 1.0 * right_.starts[right_.count] / std::max<Index>(right_.count, 1);
    return {.cost = 20 + 0.3 * length_ * mean_length * mean_length};
  }

  void fill(const Packed& rows, Range r, const Packed& columns, Range c, double* out,
            Index stride) const override {
    const Selection row_samples = PackedSelection::part(rows, r),
                    column_samples = PackedSelection::part(columns, c);
    const Texts& texts = side(column_samples.side);
    // A batch takes as long as its longest string, so strings of similar length are batched
    // together.
    std::vector<Index> order = first_indices(c.size());
    std::sort(order.begin(), order.end(), [&](Index a, Index b) {
      return text_length(texts, column_samples.samples[a]) <
             text_length(texts, column_samples.samples[b]);
    });
    for (Index b = 0; b < ceil_div(c.size(), kBatchStrings); ++b) {
      const Indices positions = slice(order, piece({0, c.size()}, kBatchStrings, b));
      const StringBatch batch(length_, decay_, texts, gather(column_samples.samples, positions));
      for (Index i = 0; i < r.size(); ++i) {
        const auto sums =
            batch.kernel_values(side(row_samples.side), row_samples.samples[i], recursion_);
        for (Index lane = 0; lane < std::ssize(positions); ++lane)
          out[i * stride + positions[lane]] = sums[lane];
      }
    }
  }

  void diagonal(Selection samples, double* out) const override {
    const Texts& texts = side(samples.side);
    parallel_ranges(samples.size(), kBatchStrings * traits().cost, 1, [&](Range task) {
      for (Index i = task.begin; i < task.end; ++i) {
        out[i] = StringBatch(length_, decay_, texts, samples.samples.subspan(i, 1))
                     .kernel_values(texts, samples.samples[i], recursion_)[0];
      }
    });
  }

  EntryBounds bounds(Selection samples) const override { return bounds_if_definite(samples); }

 private:
  const Texts& side(Side which) const { return which == Side::left ? left_ : right_; }

  const RecursionRoutines& recursion_ = routines<RecursionRoutines>();
  const Index length_;
  const double decay_;
  const Texts left_, right_;
};

}  // namespace

Operator subsequence_operator(Index length, double decay, const Texts& left, const Texts& right) {
  return with_rounded_f32(std::make_shared<SubsequenceGram>(length, decay, left, right));
}

}  // namespace kc
