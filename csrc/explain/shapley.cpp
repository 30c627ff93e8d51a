#include "explain/shapley.hpp"

#include <algorithm>

#include "gram/kernel_table.hpp"
#include "runtime/buffer.hpp"
#include "runtime/monitor.hpp"
#include "runtime/pool.hpp"

namespace kc {
namespace {

// Divides the players of `order`, which keep that order, for background row p. `storage` has room
// for all of them.
Contest contest_with(const Game& game, Index p, const Index* order, Index* storage) {
  const double* row = game.background + p * game.coordinates;
  Index active = 0, idle = game.players;
  for (const Index l : Indices(order, game.players)) {
    const Index begin = game.starts[l], end = game.starts[l + 1];
    storage[std::equal(row + begin, row + end, game.query + begin) ? --idle : active++] = l;
  }
  return {row, storage, storage + active, active, game.players - active};
}

}  // namespace

void product_shapley(const Game& game, const QuadratureRules& rules, double* out) {
  const ExplanationRoutines& loops = routines<ExplanationRoutines>();
  const std::vector<Index> order = first_indices(game.players);
  const Index size = game.players * kGameBlock;
  const double cost = 8.0 * game.coordinates * game.background_rows;
  parallel_ranges(game.vectors, cost, kGameBlock, [&](Range task) {
    const Buffer<double> memory(4 * size);
    double *terms = memory.data(), *factors = terms + size, *values = factors + size;
    std::vector<Index> storage(game.players);
    for (Index first = task.begin; first < task.end; first += kGameBlock) {
      std::fill_n(terms, 3 * size, 0.0);
      loops.query_terms(game, first, terms);
      std::copy_n(terms, size, factors);
      loops.exponentiate(factors, size);
      for (Index p = 0; p < game.background_rows; ++p) {
        checkpoint();
        const Contest contest = contest_with(game, p, order.data(), storage.data());
        loops.add_product_values(game, contest, rules, first, terms, factors, values + size,
                                 values);
      }
      const Index width = std::min(kGameBlock, task.end - first);
      for (Index l = 0; l < game.players; ++l)
        std::copy_n(values + l * kGameBlock, width, out + l * game.vectors + first);
    }
  });
}

void permutation_changes(const Game& game, const Formula& formula, const Index* orders,
                         const double* coefficients, Index outputs, double* out) {
  if (row_of(formula).expands_distance)
    throw std::invalid_argument("The Gaussian has exact Shapley values.");
  const ExplanationRoutines& loops = routines<ExplanationRoutines>();
  const auto map = tiles_of<double>(formula).map;
  std::fill_n(out, game.background_rows * game.players * outputs, 0.0);
  parallel_ranges(game.background_rows, 8.0 * game.coordinates * game.vectors, 1, [&](Range task) {
    std::vector<double> values(2 * (game.players + 1) * kGameBlock);
    std::vector<Index> storage(game.players);
    double changes[kGameBlock];
    for (Index p = task.begin; p < task.end; ++p) {
      const Contest contest = contest_with(game, p, orders + p * game.players, storage.data());
      const Index half = (contest.active_count + 1) * kGameBlock;
      for (Index first = 0; first < game.vectors; first += kGameBlock) {
        checkpoint();
        loops.path_sums(game, contest, first, values.data());
        map(formula, values.data(), 2 * half);
        const Index width = std::min(kGameBlock, game.vectors - first);
        for (Index i = 0; i < contest.active_count; ++i) {
          const double *forward = &values[i * kGameBlock], *backward = forward + half;
          for (Index j = 0; j < width; ++j) {
            const Index next = j + kGameBlock;
            changes[j] = (forward[next] - forward[j] + (backward[j] - backward[next])) / 2;
          }
          double* to = out + (p * game.players + contest.active[i]) * outputs;
          for (Index k = 0; k < outputs; ++k)
            to[k] += loops.dot(changes, coefficients + k * game.vectors + first, width);
        }
      }
    }
  });
}

}  // namespace kc
