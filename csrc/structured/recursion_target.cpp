#include "structured/recursion.hpp"

#include "simd/vector.hpp"

namespace kc {
namespace {

using V = Vector<double>;
// Each `run` depends on its previous value, so two vectors are interleaved to hide that latency.
constexpr int kVectors = 2, kStep = kVectors * kLanes<double>;

// Updates one level for one letter of s, in lanes [lane, lane + kStep). The last level is added to
// the sums instead of being stored.
template <bool kFirst, bool kLast>
KC_INLINE void sweep(const SubsequenceState& state, Index lane, Index level, V letter) {
  const Index size = state.max_text_length * kBatchStrings;
  const double* letters = state.letters + lane;
  const double* previous_level = kFirst ? nullptr : state.levels + (level - 2) * size + lane;
  double* this_level = kLast ? nullptr : state.levels + (level - 1) * size + lane;
  const V decay = splat(state.decay);
  V run[kVectors] = {}, weight[kVectors];
  for (int v = 0; v < kVectors; ++v) weight[v] = load(state.weights + lane + v * kLanes<double>);
  for (Index j = 0; j < size - (kLast ? 0 : kBatchStrings); j += kBatchStrings) {
    KC_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Index at = j + v * kLanes<double>;
      V match = load(letters + at) == letter ? weight[v] : V{};
      if constexpr (!kFirst) match *= load(previous_level + at);
      if constexpr (kLast) {
        run[v] += match;
      } else {
        run[v] = fma(run[v], decay, match);
        store(this_level + at + kBatchStrings,
              fma(load(this_level + at + kBatchStrings), decay, run[v]));
      }
    }
  }
  if constexpr (kLast) {
    for (int v = 0; v < kVectors; ++v)
      add_first(state.sums + lane + v * kLanes<double>, run[v], kLanes<double>);
  }
}

void advance(const SubsequenceState& shared_state, const std::uint32_t* letters, Index count) {
  [[maybe_unused]] const FlushToZero flush;
  const SubsequenceState state = shared_state;
  for (Index lane = 0; lane < kBatchStrings; lane += kStep) {
    for (Index i = 0; i < count; ++i) {
      const V letter = splat<double>(letters[i]);
      if (state.length == 1) {
        sweep<true, true>(state, lane, 1, letter);
        continue;
      }
      // Go from the top level down, so that each level reads the one below as the previous letter
      // left it.
      sweep<false, true>(state, lane, state.length, letter);
      for (Index level = state.length - 1; level > 1; --level)
        sweep<false, false>(state, lane, level, letter);
      sweep<true, false>(state, lane, 1, letter);
    }
  }
}

}  // namespace

KC_DEFINE_ROUTINES(RecursionRoutines, {advance})

}  // namespace kc
