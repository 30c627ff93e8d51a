#include "gram/sparse/sparse_offsets.hpp"

#include <algorithm>
#include <map>

#include "gram/sparse/postings.hpp"
#include "gram/sparse/sparse_metrics.hpp"

namespace kc {
namespace {

// Each sampled row is paired with a few others. That gives enough pairs to detect a cancellation
// that affects one pair in 300.
constexpr Index kOffsetSearchRows = 256, kOffsetSearchPartners = 4;
// The cycles to merge one value of a row.
constexpr double kRowMergeCost = 8;
// Without its offset features, a pair must pass the test for cancellation by this factor, so that
// closer pairs pass it too.
constexpr double kCancellationMargin = 4;

template <class M>
class OffsetFeatureSearch {
 public:
  OffsetFeatureSearch(const double* gammas, const SparseMatrix& data)
      : gammas_(gammas), data_(data) {}

  std::vector<Index> run() {
    const Index count = std::min(data_.rows, kOffsetSearchRows);
    const Index partners = std::min(count / 2, kOffsetSearchPartners);
    std::vector<Index> rows(count);
    std::vector<double> norms(count);
    for (Index s = 0; s < count; ++s) {
      // Take an irregular position within each interval of rows, in case their order is periodic.
      rows[s] = (s * data_.rows + s * s * 7919 % data_.rows) / count;
      for (Index at = data_.starts[rows[s]]; at < data_.starts[rows[s] + 1]; ++at)
        norms[s] += term(data_.features[at], data_.values[at], 0);
    }
    // Take partners both near and far in the order of the rows, in case the rows are sorted.
    for (Index partner = 0; partner < partners; ++partner) {
      for (Index s = 0; s < count; ++s) {
        const Index t = (s + 1 + partner * partner * count / (2 * partners * partners)) % count;
        examine_pair(rows[s], rows[t], norms[s] + norms[t]);
      }
    }
    std::vector<Index> features;
    for (const auto& [feature, saving] : savings_) {
      if (saving > kOffsetDifferenceCost * count * partners) features.push_back(feature);
    }
    return features;
  }

 private:
  double term(Index feature, double x, double z) const {
    return (gammas_ ? gammas_[feature] : 1) * M::term(x, z);
  }

  // If the pair's distance suffers cancellation, the cost of merging its rows is divided among the
  // features that cause it. That is what treating them as offset features would save.
  void examine_pair(Index i, Index j, double norm_sum) {
    double distance = 0;
    shared_.clear();
    merge_rows(data_, i, data_, j, [&](Index feature, double x, double z) {
      distance += term(feature, x, z);
      const double size = term(feature, x, 0) + term(feature, 0, z);
      if (x != 0 && z != 0 && size > 0) shared_.emplace_back(size, feature);
      return distance <=
             kCancellationThreshold * norm_sum;  // an ordinary pair stops after a few features
    });
    if (distance == 0 || !(distance <= kCancellationThreshold * norm_sum)) return;
    std::sort(shared_.begin(), shared_.end());
    auto cause = shared_.begin();
    for (double remaining_norm = 0; cause != shared_.end(); ++cause) {
      if (kCancellationMargin * kCancellationThreshold * (remaining_norm += cause->first) >
          distance)
        break;
    }
    const Index values =
        data_.starts[i + 1] - data_.starts[i] + data_.starts[j + 1] - data_.starts[j];
    const Index causes = shared_.end() - cause;
    for (; cause != shared_.end(); ++cause)
      savings_[cause->second] += kRowMergeCost * values / causes;
  }

  const double* const gammas_;
  const SparseMatrix& data_;
  std::vector<std::pair<double, Index>> shared_;  // each shared feature's part of the norms
  std::map<Index, double> savings_;               // the cycles that each feature would save
};

}  // namespace

std::vector<Index> offset_features(const Formula& formula, const SparseMatrix& data) {
  if (metric_of(formula) == Metric::dot) return {};
  return with_sparse_metric(metric_of(formula), [&]<class M>(M) {
    return OffsetFeatureSearch<M>(formula.gammas, data).run();
  });
}

}  // namespace kc
