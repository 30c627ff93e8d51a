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
// A swap must lower the total by this share of it, or rounding could swap for ever.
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

  // out[i size() + j]: from the sample at positions[i] to that at j.
  void from(Indices positions, double* out) const {
    const Index n = size(), count = std::ssize(positions);
    fill_threaded(gram_, *gram_.pack_rows({Side::left, gather(samples_, positions)}), count,
                  *columns_, n, out, n);
    parallel_ranges(count, kCyclesPerMedoidDistance * n, 1, [&](Range task) {
      for (Index i = task.begin; i < task.end; ++i) {
        double *line = out + i * n, own = diagonal_[positions[i]];
        require_finite(line, n);
        for (Index j = 0; j < n; ++j)
          line[j] = std::sqrt(std::max(own + diagonal_[j] - 2 * line[j], 0.0));
        line[positions[i]] = 0;
      }
    });
  }

  // Calls use(candidates, their distances) for all samples, a few at a time.
  template <class Use>
  void for_candidates(Use use) const {
    const std::vector<Index> all = first_indices(size());
    const Buffer<double> lines(kMedoidCandidatesPerBlock * size());
    for (Index b = 0; b < ceil_div(size(), kMedoidCandidatesPerBlock); ++b) {
      const Range part = piece({0, size()}, kMedoidCandidatesPerBlock, b);
      from(slice(all, part), lines.data());
      use(part, lines.data());
    }
  }

 private:
  const Gram<double>& gram_;
  const Indices samples_;
  const std::unique_ptr<Packed> columns_;
  std::vector<double> diagonal_;
};

// Each sample's nearest medoid, and its distances to that and to the next.
class MedoidAssignment {
 public:
  struct Swap {
    double change;
    Index medoid;
  };

  MedoidAssignment(const FeatureSpaceDistances& distances, Indices medoids)
      : n_(distances.size()),
        k_(std::ssize(medoids)),
        lines_(k_ * n_),
        owners_(n_),
        first_(n_),
        second_(n_) {
    distances.from(medoids, lines_.data());
    for (Index j = 0; j < n_; ++j) assign(j);
  }

  double total() const { return std::accumulate(first_.begin(), first_.end(), 0.0); }

  // Every sample may move to the candidate. Those of the medoid that leaves must move, to the
  // candidate or to their second nearest.
  Swap best_swap(const double* candidate) const {
    std::vector<double> losses(k_);
    double gain = 0;
    for (Index j = 0; j < n_; ++j) {
      gain += std::min(candidate[j] - first_[j], 0.0);
      losses[owners_[j]] += std::min(std::max(candidate[j], first_[j]), second_[j]) - first_[j];
    }
    const auto least = std::min_element(losses.begin(), losses.end());
    return {gain + *least, least - losses.begin()};
  }

  void replace(Index medoid, const double* candidate) {
    for (Index j = 0; j < n_; ++j) {
      const double old = std::exchange(lines_[medoid * n_ + j], candidate[j]);
      if (std::min(old, candidate[j]) <= second_[j]) assign(j);
    }
  }

 private:
  void assign(Index j) {
    first_[j] = second_[j] = std::numeric_limits<double>::infinity();
    for (Index m = 0; m < k_; ++m) {
      const double distance = lines_[m * n_ + j];
      second_[j] = std::min(second_[j], std::max(first_[j], distance));
      if (distance < first_[j]) first_[j] = distance, owners_[j] = m;
    }
  }

  const Index n_, k_;
  const Buffer<double> lines_;
  std::vector<Index> owners_;
  std::vector<double> first_, second_;
};

}  // namespace

Index best_medoid(const Gram<double>& gram, Indices samples) {
  const Index n = std::ssize(samples);
  std::vector<double> sums(n);
  FeatureSpaceDistances(gram, samples).for_candidates([&](Range part, const double* lines) {
    parallel_for(part.size(), [&](Index i) {
      sums[part.begin + i] = std::accumulate(lines + i * n, lines + (i + 1) * n, 0.0);
    });
  });
  return std::min_element(sums.begin(), sums.end()) - sums.begin();
}

Index swap_medoids(const Gram<double>& gram, Index count, std::span<Index> medoids) {
  const std::vector<Index> all = first_indices(count);
  const FeatureSpaceDistances distances(gram, all);
  MedoidAssignment assignment(distances, medoids);
  const double needed = -kMinRelativeSwapGain * assignment.total();
  Index swaps = 0;
  distances.for_candidates([&](Range part, const double* lines) {
    // Candidates are tried side by side. The best one swaps; those that would have, try again.
    std::vector<Index> open = first_indices(part.size());
    std::erase_if(open, [&](Index i) {
      return std::count(medoids.begin(), medoids.end(), part.begin + i) > 0;
    });
    std::vector<MedoidAssignment::Swap> found(part.size());
    while (!open.empty()) {
      parallel_for(std::ssize(open), [&](Index k) {
        found[open[k]] = assignment.best_swap(lines + open[k] * count);
      });
      std::erase_if(open, [&](Index i) { return !(found[i].change < needed); });
      if (open.empty()) return;
      const auto best = std::min_element(open.begin(), open.end(), [&](Index a, Index b) {
        return found[a].change < found[b].change;
      });
      medoids[found[*best].medoid] = part.begin + *best;
      assignment.replace(found[*best].medoid, lines + *best * count);
      open.erase(best);
      ++swaps;
    }
  });
  return swaps;
}

}  // namespace kc
