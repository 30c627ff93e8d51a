#include "distance/medoids.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "gram/block.hpp"
#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

constexpr Index kMedoidCandidatesPerBlock = 48;
constexpr double kCyclesPerMedoidDistance = 5;
// A swap must reduce the total distance by this fraction, or rounding could cause endless swaps.
constexpr double kMinRelativeSwapGain = 1e-12;

class FeatureSpaceDistances {
 public:
  FeatureSpaceDistances(const Gram<double>& gram, Indices samples)
      : gram_(gram),
        samples_(samples),
        columns_(gram.pack_columns({Side::right, samples})),
        diagonal_(samples.size()) {
    gram.diagonal({Side::left, samples}, diagonal_.data());
  }

  Index size() const { return std::ssize(samples_); }

  // Sets out[i * size() + j] to the distance between the samples at positions[i] and at j.
  void compute_rows(Indices positions, double* out) const {
    const Index n = size(), count = std::ssize(positions);
    fill_threaded(gram_, *gram_.pack_rows({Side::left, gather(samples_, positions)}), count,
                  *columns_, n, out, n);
    parallel_ranges(count, kCyclesPerMedoidDistance * n, 1, [&](Range task) {
      for (Index i = task.begin; i < task.end; ++i) {
        double *row = out + i * n, k_ii = diagonal_[positions[i]];
        require_finite(row, n);
        for (Index j = 0; j < n; ++j)
          row[j] = std::sqrt(std::max(k_ii + diagonal_[j] - 2 * row[j], 0.0));
        row[positions[i]] = 0;
      }
    });
  }

  // Calls use(range of candidates, their rows of distances) for all samples, one block at a time.
  template <class Use>
  void for_candidate_blocks(Use use) const {
    const std::vector<Index> all = first_indices(size());
    const Buffer<double> distance_rows(kMedoidCandidatesPerBlock * size());
    for (Index b = 0; b < ceil_div(size(), kMedoidCandidatesPerBlock); ++b) {
      const Range part = piece({0, size()}, kMedoidCandidatesPerBlock, b);
      compute_rows(slice(all, part), distance_rows.data());
      use(part, distance_rows.data());
    }
  }

 private:
  const Gram<double>& gram_;
  const Indices samples_;
  const std::unique_ptr<Packed> columns_;
  std::vector<double> diagonal_;
};

// Tracks each sample's nearest medoid, and its distances to the nearest and the second nearest.
class MedoidAssignment {
 public:
  struct Swap {
    double change;
    Index medoid;
  };

  MedoidAssignment(const FeatureSpaceDistances& distances, Indices medoids)
      : n_(distances.size()),
        k_(std::ssize(medoids)),
        medoid_distances_(k_ * n_),
        nearest_medoid_(n_),
        nearest_distance_(n_),
        second_distance_(n_) {
    distances.compute_rows(medoids, medoid_distances_.data());
    for (Index j = 0; j < n_; ++j) assign(j);
  }

  double total() const {
    return std::accumulate(nearest_distance_.begin(), nearest_distance_.end(), 0.0);
  }

  // Returns the best medoid to replace with a candidate, given the candidate's distances, and the
  // resulting change in the total distance. Any sample that is closer to the candidate moves to it,
  // whichever medoid is removed (`shared_change`). The other samples of the removed medoid must
  // move to the candidate or to their second nearest medoid (`losses`).
  Swap best_swap(const double* candidate) const {
    std::vector<double> losses(k_);
    double shared_change = 0;
    for (Index j = 0; j < n_; ++j) {
      shared_change += std::min(candidate[j] - nearest_distance_[j], 0.0);
      losses[nearest_medoid_[j]] +=
          std::min(std::max(candidate[j], nearest_distance_[j]), second_distance_[j]) -
          nearest_distance_[j];
    }
    const auto min_loss = std::min_element(losses.begin(), losses.end());
    return {shared_change + *min_loss, min_loss - losses.begin()};
  }

  void replace(Index medoid, const double* candidate) {
    for (Index j = 0; j < n_; ++j) {
      const double old = std::exchange(medoid_distances_[medoid * n_ + j], candidate[j]);
      if (std::min(old, candidate[j]) <= second_distance_[j]) assign(j);
    }
  }

 private:
  void assign(Index j) {
    nearest_distance_[j] = second_distance_[j] = std::numeric_limits<double>::infinity();
    for (Index m = 0; m < k_; ++m) {
      const double distance = medoid_distances_[m * n_ + j];
      second_distance_[j] = std::min(second_distance_[j], std::max(nearest_distance_[j], distance));
      if (distance < nearest_distance_[j]) nearest_distance_[j] = distance, nearest_medoid_[j] = m;
    }
  }

  const Index n_, k_;
  const Buffer<double> medoid_distances_;
  std::vector<Index> nearest_medoid_;
  std::vector<double> nearest_distance_, second_distance_;
};

}  // namespace

Index best_medoid(const Gram<double>& gram, Indices samples) {
  const Index n = std::ssize(samples);
  std::vector<double> sums(n);
  FeatureSpaceDistances(gram, samples)
      .for_candidate_blocks([&](Range part, const double* distance_rows) {
        parallel_for(part.size(), [&](Index i) {
          sums[part.begin + i] =
              std::accumulate(distance_rows + i * n, distance_rows + (i + 1) * n, 0.0);
        });
      });
  return std::min_element(sums.begin(), sums.end()) - sums.begin();
}

Index swap_medoids(const Gram<double>& gram, Index count, std::span<Index> medoids) {
  const std::vector<Index> all = first_indices(count);
  const FeatureSpaceDistances distances(gram, all);
  MedoidAssignment assignment(distances, medoids);
  const double max_change = -kMinRelativeSwapGain * assignment.total();
  Index swaps = 0;
  distances.for_candidate_blocks([&](Range part, const double* distance_rows) {
    // The block's candidates are evaluated in parallel and the best swap is made. The other
    // candidates that would have improved the total are then evaluated again.
    std::vector<Index> pending = first_indices(part.size());
    std::erase_if(pending, [&](Index i) {
      return std::count(medoids.begin(), medoids.end(), part.begin + i) > 0;
    });
    std::vector<MedoidAssignment::Swap> best_swaps(part.size());
    while (!pending.empty()) {
      parallel_for(std::ssize(pending), [&](Index k) {
        best_swaps[pending[k]] = assignment.best_swap(distance_rows + pending[k] * count);
      });
      std::erase_if(pending, [&](Index i) { return !(best_swaps[i].change < max_change); });
      if (pending.empty()) return;
      const auto best = std::min_element(pending.begin(), pending.end(), [&](Index a, Index b) {
        return best_swaps[a].change < best_swaps[b].change;
      });
      medoids[best_swaps[*best].medoid] = part.begin + *best;
      assignment.replace(best_swaps[*best].medoid, distance_rows + *best * count);
      pending.erase(best);
      ++swaps;
    }
  });
  return swaps;
}

}  // namespace kc
