#include "gram/likelihood/routines.hpp"

#include "simd/vector.hpp"

namespace kc {
namespace {

using Doubles = Vector<double>;
// A tile has eight accumulators, which hide the latency of a multiply-add.
constexpr int kRows = 4, kVectors = 2, kStep = kLanes<double>;
constexpr Index kWidth = kVectors * kStep;
static_assert(kWidth % kRows == 0);

using Tile = Doubles[kRows][kVectors];

constexpr Index first_column(Index row) { return row / kWidth * kWidth; }
constexpr Index end_of_rows(SmallLayout m) { return (m.size + kRows - 1) / kRows * kRows; }

// Subtracts left[k][r] right[k][c] from tile[r][c], for each k from `first` to `last`.
KC_INLINE void subtract_products(Tile& tile, const double* left, const double* right, Index stride,
                                 Index first, Index last) {
  for (Index at = first * stride; at < last * stride; at += stride) {
    KC_UNROLL for (int r = 0; r < kRows; ++r) {
      const Doubles factor = splat(left[at + r]);
      KC_UNROLL for (int v = 0; v < kVectors; ++v) {
        tile[r][v] = fma(-factor, load(right + at + v * kStep), tile[r][v]);
      }
    }
  }
}

KC_INLINE void store_tile(double* to, Index stride, const Tile& tile) {
  KC_UNROLL for (int r = 0; r < kRows; ++r) {
    KC_UNROLL for (int v = 0; v < kVectors; ++v) store(to + r * stride + v * kStep, tile[r][v]);
  }
}

// Ends a forward substitution with the small triangle of U that begins at `corner`.
KC_INLINE void substitute(Tile& tile, const double* corner, Index stride,
                          const double* reciprocals) {
  KC_UNROLL for (int r = 0; r < kRows; ++r) {
    KC_UNROLL for (int v = 0; v < kVectors; ++v) {
      KC_UNROLL for (int s = 0; s < r; ++s) {
        tile[r][v] = fma(splat(-corner[s * stride + r]), tile[s][v], tile[r][v]);
      }
      tile[r][v] *= reciprocals[r];
    }
  }
}

// Both ends must be multiples of the width.
KC_INLINE double dot(const double* a, const double* b, Index first, Index last) {
  Doubles sums[kVectors] = {};
  for (Index j = first; j < last; j += kWidth) {
    KC_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] = fma(load(a + j + v * kStep), load(b + j + v * kStep), sums[v]);
    }
  }
  return reduce_sum(sums[0] + sums[1]);
}

void distances(SmallLayout m, const double* features, const double* weights, Index n_features,
               double* triangle) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index i = 0; i < m.size; ++i) {
    for (Index j = first_column(i); j < m.padded; j += kWidth, triangle += kWidth) {
      Doubles sums[kVectors] = {};
      for (Index f = 0; f < n_features; ++f) {
        const double* x = features + f * m.padded;
        KC_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Doubles difference = load(x + j + v * kStep) - x[i];
          sums[v] = fma(difference * weights[f], difference, sums[v]);
        }
      }
      KC_UNROLL for (int v = 0; v < kVectors; ++v) store(triangle + v * kStep, sums[v]);
    }
  }
}

void spread(SmallLayout m, const double* triangle, double scale, bool adds, double* square) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index i = 0; i < m.size; ++i, square += m.stride) {
    for (Index j = first_column(i); j < m.padded; j += kStep, triangle += kStep)
      store(square + j, fma(load(triangle), splat(scale), adds ? load(square + j) : Doubles{}));
  }
}

// Factorises a block of kRows x kRows entries on the diagonal.
KC_INLINE bool factorise_corner(double* corner, Index stride, const double* floors,
                                double* reciprocals) {
  KC_UNROLL for (int r = 0; r < kRows; ++r) {
    double* row = corner + r * stride;
    if (!(row[r] > floors[r])) return false;
    reciprocals[r] = 1 / __builtin_sqrt(row[r]);
    KC_UNROLL for (int c = r + 1; c < kRows; ++c) {
      row[c] *= reciprocals[r];
      KC_UNROLL for (int s = r + 1; s <= c; ++s) corner[s * stride + c] -= row[s] * row[c];
    }
  }
  return true;
}

// The rows beyond `size` are those of the identity. U is left zero on and below its diagonal.
bool factorise(SmallLayout m, double* U, const double* floors, double* reciprocals) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index i = m.size; i < end_of_rows(m); ++i) {
    for (Index j = first_column(i); j < m.padded; ++j) U[i * m.stride + j] = i == j;
  }
  for (Index i = 0; i < m.size; i += kRows) {
    double *rows = U + i * m.stride, corner[kRows * kWidth];
    double* const diagonal = corner + i % kWidth;
    for (Index j = first_column(i); j < m.padded; j += kWidth) {
      Tile tile;
      KC_UNROLL for (int r = 0; r < kRows; ++r) {
        KC_UNROLL for (int v = 0; v < kVectors; ++v) {
          tile[r][v] = load(rows + r * m.stride + j + v * kStep);
        }
      }
      subtract_products(tile, U + i, U + j, m.stride, 0, i);
      if (j <= i) {
        store_tile(corner, kWidth, tile);
        if (!factorise_corner(diagonal, kWidth, floors + i, reciprocals + i)) return false;
      }
      substitute(tile, diagonal, kWidth, reciprocals + i);
      store_tile(rows + j, m.stride, tile);
    }
    for (int r = 0; r < kRows; ++r) {
      for (Index j = first_column(i); j <= i + r; ++j) rows[r * m.stride + j] = 0;
    }
  }
  return true;
}

void solve(SmallLayout m, const double* U, const double* reciprocals, double* x) {
  for (Index i = 0; i < m.size; ++i) {
    const Doubles factor = splat(-(x[i] *= reciprocals[i]));
    for (Index j = first_column(i); j < m.padded; j += kStep)
      store(x + j, fma(factor, load(U + i * m.stride + j), load(x + j)));
  }
  for (Index i = m.size - 1; i >= 0; --i)
    x[i] = (x[i] - dot(U + i * m.stride, x, first_column(i), m.padded)) * reciprocals[i];
}

void invert(SmallLayout m, const double* U, const double* reciprocals, double* V) {
  [[maybe_unused]] const FlushToZero flush;
  // Entry kWidth is 1, so a row of the identity is a slice of this.
  double unit[2 * kWidth] = {};
  unit[kWidth] = 1;
  for (Index j = 0; j < m.size; j += kWidth) {
    for (Index i = j; i < m.size; i += kRows) {
      Tile tile = {};
      if (i < j + kWidth) {
        KC_UNROLL for (int r = 0; r < kRows; ++r) {
          KC_UNROLL for (int v = 0; v < kVectors; ++v) {
            tile[r][v] = load(unit + kWidth - (i - j + r) + v * kStep);
          }
        }
      }
      subtract_products(tile, U + i, V + j, m.stride, j, i);
      substitute(tile, U + i * m.stride + i, m.stride, reciprocals + i);
      store_tile(V + i * m.stride + j, m.stride, tile);
    }
  }
}

void weights(SmallLayout m, const double* V, const double* a, Index count, double* square) {
  [[maybe_unused]] const FlushToZero flush;
  for (Index j = 0; j < m.size; j += kWidth) {
    for (Index i = 0; i < scalar_min(j + kWidth, m.size); i += kRows) {
      Tile tile = {};
      subtract_products(tile, V + i, V + j, m.stride, j, m.size);
      KC_UNROLL for (int r = 0; r < kRows; ++r) {
        KC_UNROLL for (int v = 0; v < kVectors; ++v) tile[r][v] *= -double(count);
      }
      subtract_products(tile, a + i, a + j, m.padded, 0, count);
      KC_UNROLL for (int r = 0; r < kRows; ++r) {
        KC_UNROLL for (int v = 0; v < kVectors; ++v) tile[r][v] = -tile[r][v];
      }
      store_tile(square + i * m.stride + j, m.stride, tile);
    }
  }
}

// Returns the weighted sum of the triangle, and adds the product with one vector if there is one.
template <bool HasFeature, bool HasVector>
double contract_once(SmallLayout m, const SmallDerivative& D, const double* weights,
                     const double* vector, double* product) {
  Doubles sums[kVectors] = {};
  const double *triangle = D.triangle, *feature = D.feature, scale = D.scale;
  for (Index i = 0; i < m.size; ++i, weights += m.stride) {
    Doubles across[kVectors] = {};
    const Doubles x = splat(HasFeature ? feature[i] : 0);
    const Doubles own = splat(HasVector ? scale * vector[i] : 0);
    for (Index j = first_column(i); j < m.padded; j += kWidth, triangle += kWidth) {
      KC_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Index at = j + v * kStep;
        Doubles entries = load(triangle + v * kStep);
        if constexpr (HasFeature) {
          const Doubles difference = load(feature + at) - x;
          entries *= difference * difference;
        }
        sums[v] = fma(entries, load(weights + at), sums[v]);
        if constexpr (HasVector) {
          across[v] = fma(entries, load(vector + at), across[v]);
          store(product + at, fma(entries, own, load(product + at)));
        }
      }
    }
    if constexpr (HasVector) product[i] += scale * reduce_sum(across[0] + across[1]);
  }
  return scale * reduce_sum(sums[0] + sums[1]);
}

void contract(SmallLayout m, const SmallDerivative& D, const double* weights, const double* vectors,
              Index count) {
  [[maybe_unused]] const FlushToZero flush;
  const auto plain = D.feature ? contract_once<true, false> : contract_once<false, false>;
  const auto with_vector = D.feature ? contract_once<true, true> : contract_once<false, true>;
  double sum = D.products ? 0 : plain(m, D, weights, nullptr, nullptr);
  for (Index t = 0; D.products && t < count; ++t)
    sum = with_vector(m, D, weights, vectors + t * m.padded, D.products + t * m.padded);
  *D.sum += sum;
}

void whiten(SmallLayout m, const double* V, double* x) {
  [[maybe_unused]] const FlushToZero flush;
  // No entry of a group is written before all are computed, since a load would wait for it.
  for (Index first = first_column(m.size - 1); first >= 0; first -= kWidth) {
    double group[kWidth] = {};
    for (Index i = first; i < scalar_min(first + kWidth, m.size); ++i)
      group[i - first] = dot(V + i * m.stride, x, 0, first + kWidth);
    __builtin_memcpy(x + first, group, sizeof group);
  }
}

constexpr LikelihoodRoutines kRoutines{kWidth, distances, spread,   factorise, solve,
                                       invert, weights,   contract, whiten};

}  // namespace

KC_DEFINE_ROUTINES(LikelihoodRoutines, kRoutines)

}  // namespace kc
