#include "explain/loops.hpp"

#include "gram/dense/metrics.hpp"
#include "simd/math.hpp"

namespace kc {
namespace {

using V = Vector<double>;
constexpr int kWidth = kLanes<double>;

// Returns a player's term for the row x and the vectors from j on.
KC_INLINE V term_of(const Game& game, Index player, const double* x, Index j) {
  V sum{};
  for (Index k = game.starts[player]; k < game.starts[player + 1]; ++k) {
    const V own = splat(x[k]), z = load_first(game.z + k * game.vectors + j, game.vectors - j);
    const Metric metric = static_cast<Metric>(game.metrics[k]);
    const V term = metric == Metric::squared     ? SquaredDistance::add(V{}, own, z)
                   : metric == Metric::manhattan ? ManhattanDistance::add(V{}, own, z)
                   : metric == Metric::dot       ? DotProduct::add(V{}, own, z)
                                                 : ChiSquaredDistance::add(V{}, own, z);
    sum = fma(term, splat(game.scales[k]), sum);
  }
  return sum;
}

KC_INLINE V exp_of_minus(V t) { return exp2(min(splat(1e4), t) * -kLog2E); }

KC_INLINE Index lanes_in_block(const Game& game, Index first) {
  return scalar_min(kGameBlock, game.vectors - first);
}

void query_terms(const Game& game, Index first, double* terms) {
  for (Index l = 0; l < game.players; ++l) {
    for (Index j = 0; j < lanes_in_block(game, first); j += kWidth)
      store(terms + l * kGameBlock + j, term_of(game, l, game.query, first + j));
  }
}

void exponentiate(double* values, Index count) {
  for (Index j = 0; j < count; j += kWidth) store(values + j, exp_of_minus(load(values + j)));
}

// Adds one group of nodes to each player's integral. The products of the factors before a player
// and after it give its integrand without a division, so a factor may be zero.
KC_INLINE void add_nodes(const double* nodes, const double* weights, Index count, V common,
                         const V* v, const V* change, V* before, V* integrals) {
  V t[kNodeGroup], product[kNodeGroup];
  KC_UNROLL for (int g = 0; g < kNodeGroup; ++g) t[g] = splat(nodes[g]), product[g] = common;
  for (Index i = 0; i < count; ++i) {
    KC_UNROLL for (int g = 0; g < kNodeGroup; ++g) {
      before[i * kNodeGroup + g] = product[g];
      product[g] *= fma(t[g], change[i], v[i]);
    }
  }
  KC_UNROLL for (int g = 0; g < kNodeGroup; ++g) product[g] = splat(weights[g]);
  for (Index i = count - 1; i >= 0; --i) {
    V sum = integrals[i];
    KC_UNROLL for (int g = 0; g < kNodeGroup; ++g) {
      sum = fma(before[i * kNodeGroup + g], product[g], sum);
      product[g] *= fma(t[g], change[i], v[i]);
    }
    integrals[i] = sum;
  }
}

void add_product_values(const Game& game, const Contest& contest, const QuadratureRules& rules,
                        Index first, const double* terms, const double* factors, double* scratch,
                        double* out) {
  static_assert((3 + kNodeGroup) * kWidth <= kGameBlock);
  [[maybe_unused]] const FlushToZero flush;
  const Index count = contest.active_count;
  V *v = reinterpret_cast<V*>(scratch), *change = v + count, *integrals = change + count;
  for (Index j = 0; j < lanes_in_block(game, first); j += kWidth) {
    V shared = load_first(game.offsets + first + j, game.vectors - first - j), spread{};
    for (Index i = 0; i < contest.idle_count; ++i)
      shared += load(terms + contest.idle[i] * kGameBlock + j);
    for (Index i = 0; i < count; ++i) {
      const Index at = contest.active[i] * kGameBlock + j;
      v[i] = term_of(game, contest.active[i], contest.background, first + j);
      // |u - v| / (u + v) is tanh of half the difference of the terms.
      spread += min(abs(v[i] - load(terms + at)) * 0.5, splat(1.0));
    }
    for (Index i = 0; i < count; ++i) {
      v[i] = exp_of_minus(v[i]);
      change[i] = load(factors + contest.active[i] * kGameBlock + j) - v[i];
      integrals[i] = V{};
    }
    // With n nodes, a rule is exact up to 2 n players.
    const double reach = reduce_max(spread);
    Index r = 0;
    while (r + 1 < rules.count && rules.reaches[r] < reach &&
           2 * (rules.starts[r + 1] - rules.starts[r]) < count)
      ++r;
    const V common = exp_of_minus(shared);
    for (Index n = rules.starts[r]; n < rules.starts[r + 1]; n += kNodeGroup) {
      add_nodes(rules.nodes + n, rules.weights + n, count, common, v, change, integrals + count,
                integrals);
    }
    for (Index i = 0; i < count; ++i) {
      double* to = out + contest.active[i] * kGameBlock + j;
      store(to, fma(change[i], integrals[i], load(to)));
    }
  }
}

// The sums are built from both ends, and never by a difference, which could make a distance
// negative or lose it beside a far query's.
void path_sums(const Game& game, const Contest& contest, Index first, double* sums) {
  const Index count = contest.active_count;
  double* reverse = sums + (count + 1) * kGameBlock;
  for (Index j = 0; j < lanes_in_block(game, first); j += kWidth) {
    V shared = load_first(game.offsets + first + j, game.vectors - first - j);
    for (Index i = 0; i < contest.idle_count; ++i)
      shared += term_of(game, contest.idle[i], game.query, first + j);
    V of_query = shared, of_background = shared;
    for (Index i = 0; i <= count; ++i) {
      store(sums + i * kGameBlock + j, of_query),
          store(reverse + i * kGameBlock + j, of_background);
      if (i == count) break;
      of_query += term_of(game, contest.active[i], game.query, first + j);
      of_background += term_of(game, contest.active[i], contest.background, first + j);
    }
    of_query = of_background = V{};
    for (Index i = count - 1; i >= 0; --i) {
      of_query += term_of(game, contest.active[i], game.query, first + j);
      of_background += term_of(game, contest.active[i], contest.background, first + j);
      double *forward = sums + i * kGameBlock + j, *backward = reverse + i * kGameBlock + j;
      store(forward, load(forward) + of_background), store(backward, load(backward) + of_query);
    }
  }
}

// Returns the sum of add(total, s, z) over the arrays. A weight of zero must add nothing.
template <class Add>
KC_INLINE double add_up(const double* s, const double* z, Index count, Add add) {
  V totals[4] = {};
  Index j = 0;
  for (; j + 4 * kWidth <= count; j += 4 * kWidth) {
    KC_UNROLL for (int k = 0; k < 4; ++k) {
      totals[k] = add(totals[k], load(s + j + k * kWidth), load(z + j + k * kWidth));
    }
  }
  for (; j < count; j += kWidth)
    totals[0] = add(totals[0], load_first(s + j, count - j), load_first(z + j, count - j));
  return reduce_sum((totals[0] + totals[1]) + (totals[2] + totals[3]));
}

double dot(const double* a, const double* b, Index count) {
  return add_up(a, b, count, [](V total, V s, V z) KC_INLINE_LAMBDA { return fma(s, z, total); });
}

double weighted_slopes(Metric metric, const double* weights, double own, const double* others,
                       Index count) {
  const V x = splat(own);
  if (metric == Metric::dot) return dot(weights, others, count);
  if (metric == Metric::squared) {
    return 2 * add_up(weights, others, count,
                      [=](V total, V s, V z) KC_INLINE_LAMBDA { return fma(s, x - z, total); });
  }
  if (metric == Metric::manhattan) {
    return add_up(weights, others, count, [=](V total, V s, V z) KC_INLINE_LAMBDA {
      const Bits<V> sign = (Bits<V>)(x - z) & (LaneBits<V>{1} << 63);
      return total + (V)(((Bits<V>)s ^ sign) & (Bits<V>)(x != z));
    });
  }
  // The term (x - z)^2 / (x + z) has the slope q (2 - q), where q = (x - z) / (x + z). Where both
  // are zero, it is x.
  return add_up(weights, others, count, [=](V total, V s, V z) KC_INLINE_LAMBDA {
    const V q = z == 0 ? splat(1.0) : (x - z) / (x + z);
    return fma(s, q * (2 - q), total);
  });
}

constexpr ExplanationRoutines kRoutines{query_terms, exponentiate, add_product_values,
                                        path_sums,   dot,          weighted_slopes};

}  // namespace

KC_DEFINE_ROUTINES(ExplanationRoutines, kRoutines)

}  // namespace kc
