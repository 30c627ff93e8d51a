#include "smo/selection.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace kc {
namespace {

// A candidate is encoded as one integer, so that selection only compares integers. The high half is
// the distance of its slope from that of the worst violator, and the low half is an invertible hash
// of its position. The hash spreads ties over the whole data set instead of favouring the first
// samples. This matters at the start, when all variables are tied.
using ViolatorKey = std::uint64_t;
constexpr std::uint32_t kPositionHash = 0x9E3779B1, kInversePositionHash = 0x0E8B2F51;
static_assert(kPositionHash * kInversePositionHash == 1);

ViolatorKey violator_key(double distance, Index position) {
  return ViolatorKey{std::bit_cast<std::uint32_t>(static_cast<float>(distance))} << 32 |
         static_cast<std::uint32_t>(position) * kPositionHash;
}

Index violator_position(ViolatorKey key) {
  return static_cast<std::uint32_t>(key) * kInversePositionHash;
}

// Moves the `count` smallest keys to the front. This is quickselect with a branch-free partition;
// std::nth_element would mispredict half of its comparisons.
void select_smallest_keys(std::span<ViolatorKey> keys, std::size_t count) {
  while (count > 0 && count < keys.size()) {
    if (keys.size() <= 16) return std::nth_element(keys.begin(), keys.begin() + count, keys.end());
    std::array<ViolatorKey, 7> sample;
    for (std::size_t k = 0; k < sample.size(); ++k)
      sample[k] = keys[(2 * k + 1) * keys.size() / 14];
    std::sort(sample.begin(), sample.end());
    const ViolatorKey pivot =
        sample[1 + 6 * count / keys.size()];  // never the minimum, so that both sides shrink
    std::size_t below = 0;
    for (ViolatorKey& slot : keys) {
      const ViolatorKey key = slot;
      slot = keys[below];
      keys[below] = key;
      below += key < pivot;
    }
    if (below >= count) {
      keys = keys.first(below);
    } else {
      keys = keys.subspan(below);
      count -= below;
    }
  }
}

}  // namespace

std::vector<Index> active_variables(const Variables& variables, const GroupThresholds& thresholds) {
  return active_variables(variables, thresholds, first_indices(variables.size()));
}

std::vector<Index> active_variables(const Variables& variables, const GroupThresholds& thresholds,
                                    std::vector<Index> positions) {
  const std::array<Indices, 2> groups{variables.in_group(positions, 0),
                                      variables.in_group(positions, 1)};
  Index count = 0;
  for (int group : {0, 1}) {
    const auto [b_up, b_low] = thresholds.groups[group];
    for (const Index i : groups[group]) {
      const double g = variables.gradient[i];
      positions[count] = i;
      count += (g + variables.right_subgradient[i] <= b_low) |
               (g + variables.left_subgradient[i] >= b_up);
    }
  }
  positions.resize(count);
  return positions;
}

std::vector<Index> WorkingSetSelector::next(const Variables& variables,
                                            const GroupThresholds& thresholds, Indices active_set,
                                            Index size, bool all_free) {
  is_member_.resize(variables.size());
  for (Index i : members_) is_member_[i] = false;
  const auto is_free = [&](Index i) { return variables.is_free(i); };
  if (all_free) {
    members_.clear();
    std::copy_if(active_set.begin(), active_set.end(), std::back_inserter(members_), is_free);
  } else {
    std::stable_partition(members_.begin(), members_.end(), is_free);
    members_.resize(std::min<Index>(std::ssize(members_), size / 2));
  }
  for (Index i : members_) is_member_[i] = true;

  std::vector<Index> added;
  std::vector<ViolatorKey> keys(active_set.size());
  // The remaining places are divided among the candidate lists: I_up and I_low of each group.
  int lists_left = variables.split < variables.size() ? 4 : 2;
  for (int group = 0; lists_left > 0; ++group) {
    const Indices candidates = variables.in_group(active_set, group);
    const auto [b_up, b_low] = thresholds.groups[group];
    for (const bool from_i_up : {true, false}) {
      const double* subgradient =
          from_i_up ? variables.right_subgradient.data() : variables.left_subgradient.data();
      const double threshold = from_i_up ? b_up : b_low,
                   scale = (from_i_up ? 1 : -1) / (b_low - b_up);
      std::size_t count = 0;
      for (Index i : candidates) {
        // The distance is 0 for the worst violator, and above 1 for a variable that violates
        // nothing.
        const double distance =
            std::abs((variables.gradient[i] + subgradient[i] - threshold) * scale);
        keys[count] = violator_key(distance, i);
        count += (distance <= 1) & !is_member_[i];
      }
      const std::size_t n_selected =
          std::min(count, (size - members_.size() - added.size()) / lists_left--);
      select_smallest_keys({keys.data(), count}, n_selected);
      for (std::size_t k = 0; k < n_selected; ++k) {
        added.push_back(violator_position(keys[k]));
        is_member_[added.back()] = true;
      }
    }
  }
  members_.insert(members_.begin(), added.begin(), added.end());

  // This loop does not branch, and so may write one entry past the last member.
  std::vector<Index> positions(members_.size() + 1);
  for (Index i = 0, count = 0; i < variables.size(); ++i) {
    positions[count] = i;
    count += is_member_[i];
  }
  positions.pop_back();
  return positions;
}

}  // namespace kc
